"""Aircraft size and approach category from the ICAO type designator.

Size is the wake turbulence category, by greatest take-off mass: L up to 7 t, H from 136 t, and J
for the A380. The approach category goes by speed over the threshold: A below 91 kt, B to 120,
C to 140 and D to 165. Some types lie on a boundary, and an operator may file them otherwise, so
a value in the input always comes first.
"""

import polars as pl

_TYPES = {
    ("L", "A"): """
        AA5 AN2 BE33 BE35 BE36 BE76 BN2P C150 C152 C162 C172 C177 C182 C206 C207 C208 C210 C72R
        C82R DA20 DA40 DA42 DA62 DHC2 DHC6 DR40 DV20 GA8 KODI M20P M20T P06T P210 P28A P28B P28R
        P32R P46T P68 PA18 PA24 PA32 PA34 PA38 PA44 PA46 PC12 PC6T RV7 RV8 S22T SF50 SR20 SR22
        TB20 TBM7 TBM8 TBM9 TOBA TRIN D228 L410
        A109 A119 A139 A169 AS50 AS55 AS65 B06 B407 B412 B429 BK17 EC20 EC30 EC35 EC45 EC55 H160
        R22 R44 R66 S76""",
    ("L", "B"): """
        AC90 B350 BE10 BE20 BE30 BE55 BE58 BE99 BE9L C25A C25B C25M C310 C340 C402 C414 C421 C425
        C441 C500 C501 C510 C525 C550 C551 E110 E50P EA50 F406 HDJT JS31 MU2 P180 PA31 PAY2 PAY3
        PRM1""",
    ("M", "A"): "A189 AS32 DC3 DHC7 EC25 EC75 H60 NH90 S92",
    ("M", "B"): """
        AN24 AN26 AT43 AT45 AT46 AT72 AT73 AT75 AT76 ATP B190 BE40 C212 C25C C295 C560 C56X C650
        C680 C68A CN35 D328 DH8A DH8B DH8C E120 E545 E550 E55P F27 F2TH F50 F900 FA10 FA20 FA50
        FA6X FA7X FA8X J328 JS32 JS41 MA60 PC24 SF34 SH36 SW4""",
    ("M", "C"): """
        A148 A19N A20N A21N A318 A319 A320 A321 AJ27 AN12 ASTR B37M B461 B462 B463 B712 B721 B722
        B732 B733 B734 B735 B736 B737 B752 BCS1 BCS3 C130 C30J C700 C750 C919 CL30 CL35 CL60 CRJ1
        CRJ2 CRJ7 CRJ9 CRJX DC93 DC95 DH8D E135 E145 E170 E190 E195 E290 E295 E35L E45X E75L E75S
        F100 F70 G150 G280 GA5C GA6C GA7C GALX GL5T GL7T GLEX GLF4 GLF5 GLF6 H25B H25C HA4T LJ31
        LJ40 LJ45 LJ55 LJ60 LJ70 LJ75 MD81 MD82 MD87 MD90 RJ1H RJ70 RJ85 SB20 SU95 T204 YK42""",
    ("M", "D"): "B38M B39M B3XM B738 B739 B753 GLF2 GLF3 LJ35 MD83 MD88 T154",
    ("H", "C"): """
        A306 A30B A310 A332 A333 A337 A338 A339 A342 A343 A359 A3ST A400 B762 B772 B77L C17 IL76
        K35R""",
    ("H", "D"): """
        A124 A345 A346 A35K B741 B742 B743 B744 B748 B74S B763 B764 B773 B778 B779 B77W B788 B789
        B78X BLCF DC10 IL62 IL96 L101 MD11""",
    ("J", "C"): "A388",
}

# Type designator -> size and approach category.
AIRCRAFT = {typecode: kind for kind, names in _TYPES.items() for typecode in names.split()}


def _from_type(part: int) -> pl.Expr:
    table = {typecode: kind[part] for typecode, kind in AIRCRAFT.items()}
    typecode = pl.col("typecode").str.strip_chars().str.to_uppercase()
    return typecode.replace_strict(table, default=None, return_dtype=pl.String)


def wake() -> pl.Expr:
    """Return L, M, H or J from the column `typecode`, and null for an unknown type."""
    return _from_type(0).alias("wake")


def approach_category() -> pl.Expr:
    """Return A to D from the column `typecode`, and null for an unknown type."""
    return _from_type(1).alias("approach_category")


def with_aircraft_class(table: pl.DataFrame) -> pl.DataFrame:
    """Fill `wake` and `approach_category` from `typecode` wherever they are not given."""
    derived = {"wake": wake(), "approach_category": approach_category()}
    return table.with_columns(
        pl.coalesce(name, value) if name in table else value for name, value in derived.items()
    )
