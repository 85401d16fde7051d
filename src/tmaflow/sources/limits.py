"""Bounds on what is held at once, each far above real use. Past one, the input is refused."""

MB = 1 << 20

CHUNK_BYTES = 16 * MB  # read at a time
PIECE_ROWS = 1_000_000  # of Parquet or a frame, at a time
HEAD_BYTES = MB // 16  # looked at to tell the kind of a file and the layout of a table

LINE_BYTES = MB
COLUMNS = 2000
WHOLE_BYTES = 512 * MB  # of what cannot be read in pieces: a JSON document, or Parquet in gzip
JSON_VALUES = 40_000_000  # of a document. Parsed, the 2 bytes of an empty list take 60
TEXT_CHARACTERS = 200  # kept of a text that is given once, and may be copied to every report
XML_BYTES, XML_DEPTH = 64 * MB, 32  # the KML of a long flight is 3 MB, and 10 deep
ZIP_MEMBERS = 200_000
EXPANSION = 250  # of compressed bytes, once past a chunk; traffic data gives 3 to 30

PACKET_BYTES = MB // 4  # libpcap's own greatest snap length
PCAPNG_BLOCK_BYTES = 4 * MB
INTERFACES = 1024
FRAGMENT_BYTES = 16 * MB  # of datagrams that wait for their other fragments
FRAGMENT_WAIT_S = 30
_CHANCE_FAULTS, _CHANCE_SHARE = 3, 0.05  # what typing, or a poor link, leaves in a sound file


def too_many(faulty: int, among: int) -> bool:
    """Tell whether so many `faulty` rows or cells `among` others show a fault of the whole file."""
    return faulty > max(_CHANCE_FAULTS, _CHANCE_SHARE * among)
