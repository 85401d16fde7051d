"""Files of CAT062 to reports, a chunk at a time."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.sources.asterix import blocks
from tmaflow.sources.asterix.captures import DAMAGED_BYTES, Pcap, Pcapng
from tmaflow.sources.asterix.datagrams import Datagrams
from tmaflow.sources.asterix.decoder import Cat062Decoder
from tmaflow.sources.asterix.frames import RFF_HEADER, find_frames, rff_start_ns
from tmaflow.sources.asterix.layout import IS_CATEGORY
from tmaflow.sources.asterix.octets import RECEIVED_NS, START, STOP
from tmaflow.sources.kinds import PCAP_MAGIC
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.streams import Stream, UnknownKindError
from tmaflow.support.progress import Loss

# Takes a chunk and whether more follows; returns its reports and how many bytes it used.
_Reader = Callable[[bytes, bool], tuple[pl.DataFrame, int]]


def read_capture(
    stream: Stream, options: ReadOptions, tally: Counter[str]
) -> Iterator[pl.DataFrame]:
    """Read pcap or pcapng."""
    capture = Pcap(stream.head, tally) if stream.head[:4] in PCAP_MAGIC else Pcapng(tally)
    datagrams, decoder = Datagrams(options.ports, tally), Cat062Decoder(options, tally)

    def read_chunk(chunk: bytes, more: bool) -> tuple[pl.DataFrame, int]:
        packets, used = capture.packets(chunk, more)
        return decoder.decode_spans(*datagrams.payloads(chunk, packets))[0], used

    left = yield from _pieces(stream, read_chunk, decoder)
    datagrams.finish()
    if not decoder.counts[blocks.CAT062] and datagrams.other_ports:
        ports = ", ".join(map(str, sorted(datagrams.other_ports)[:10]))
        raise InputError(
            f"no CAT062 goes to the port given. It has datagrams to {ports}: choose among those "
            "with --port, or leave that out."
        )
    _check_end(stream, decoder, left, "no ASTERIX over UDP")


def read_recording(
    stream: Stream, options: ReadOptions, tally: Counter[str]
) -> Iterator[pl.DataFrame]:
    """Read FINAL, RFF, ORADIS or bare blocks, none of which has a signature."""
    decoder = Cat062Decoder(options, tally)
    final = _is_framed(stream.head, 0, final=True)
    skip, start_ns = (0, 0) if final else (RFF_HEADER, rff_start_ns(stream.head))

    def read_frames(chunk: bytes, more: bool) -> tuple[pl.DataFrame, int]:
        nonlocal skip
        spans, used, damaged = find_frames(chunk, skip, final, more)
        tally[DAMAGED_BYTES] += damaged
        skip = 0
        spans[:, RECEIVED_NS] += start_ns
        return decoder.decode_spans(chunk, spans)[0], used

    def read_blocks(chunk: bytes, more: bool) -> tuple[pl.DataFrame, int]:
        whole = np.array([[0, len(chunk), 0]])
        reports, used = decoder.decode_spans(chunk, whole, framed=False, more=more)
        noise = (
            decoder.counts[blocks.STRAY_BYTES] > len(chunk) / 2 and stream.head[0] != blocks.CAT062
        )
        if noise and not decoder.counts[blocks.CAT062]:
            raise UnknownKindError
        return reports, used

    framed = final or _is_framed(stream.head, RFF_HEADER, final=False)
    left = yield from _pieces(stream, read_frames if framed else read_blocks, decoder)
    _check_end(stream, decoder, left, "no ASTERIX")


def _is_framed(head: bytes, at: int, final: bool) -> bool:
    """Tell whether frames that follow one another cover much of the start of a file."""
    if final and b"\xa5" * 4 not in head:
        return False
    spans = find_frames(head, at, final, False)[0]
    if not final and (not len(spans) or spans[0, START] != at + 6):
        return False
    return bool((spans[:, STOP] - spans[:, START] + 12).sum() > (len(head) - at) / 4)


def _pieces(
    stream: Stream, read_chunk: _Reader, decoder: Cat062Decoder
) -> Generator[pl.DataFrame, None, int]:
    """Yield the reports of each chunk, and return how many bytes were left over at the end."""
    left = b""
    for chunk, more in stream.chunks():
        chunk = left + chunk
        reports, used = read_chunk(chunk, more)
        left = chunk[used:]
        decoder.check_feed()
        if len(reports):
            yield reports
    return len(left)


def _check_end(stream: Stream, decoder: Cat062Decoder, left: int, nothing: str) -> None:
    counts = decoder.counts
    if counts[blocks.CAT062]:
        decoder.tally[Loss(f"bytes skipped at the end of {stream.name}, which is cut short")] += (
            left
        )
        return
    others = [f"CAT{category:03}" for category in np.flatnonzero(counts[:256] * IS_CATEGORY)]
    if counts[blocks.DAMAGED] or (left and not others):
        raise InputError(
            "it holds no whole CAT062 block of editions 1.16 to 1.21: it is cut short, damaged, "
            "or of edition 0.17. Copy or record it again."
        )
    raise InputError(
        f"it holds {'only ' + ', '.join(others) if others else nothing}, and no CAT062. "
        "Record the tracker's output of system tracks, or give a table of tracks."
    )
