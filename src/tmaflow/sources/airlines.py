"""One spelling for a flight, whether it is named by call sign (CPA123) or by number (CX 0123)."""

import polars as pl

# The IATA and ICAO designators of the larger airlines.
_DESIGNATORS = """
2L OAW  3K JSA  3O MAC  3S BOX  3U CSC  4O AIJ  4Y OCN  4Z LNK  5J CEB  5X UPS  5Y GTI  6E IGO
7C JJA  8M MMA  9C CQH  9E EDV  9W JAI  A3 AEE  AA AAL  AC ACA  AD AZU  AF AFR  AH DAH  AI AIC
AK AXM  AM AMX  AR ARG  AS ASA  AT RAM  AV AVA  AY FIN  AZ ITY  B6 JBU  B7 UIA  BA BAW  BC SKY
BG BBC  BI RBA  BR EVA  BT BTI  BX ABL  BY TOM  CA CCA  CI CAL  CK CKK  CM CMP  CV CLX  CX CPA
CZ CSN  D8 NSZ  DE CFG  DL DAL  DS EZS  DY NOZ  EC EJU  EI EIN  EK UAE  EN DLA  ET ETH  EW EWG
EY ETD  F9 FFT  FA SFR  FD AIQ  FI ICE  FJ FJI  FM CSH  FR RYR  FX FDX  FZ FDB  G3 GLO  G4 AAY
G9 ABY  GA GIA  GF GFA  GK JJP  GS GCR  H2 SKU  HA HAL  HO DKH  HU CHH  HV TRA  HX CRK  HY UZB
I2 IBS  IB IBE  ID BTK  IT TTW  IX AXB  J2 AHY  J9 JZR  JD CBJ  JJ TAM  JL JAL  JQ JST  JT LNI
JU ASL  JX SJX  K4 CKS  KA HDA  KC KZR  KE KAL  KL KLM  KQ KQA  KU KAC  KZ NCA  LA LAN  LD AHK
LG LGL  LH DLH  LJ JNA  LO LOT  LS EXS  LX SWR  LY ELY  ME MEA  MF CXA  MH MAS  MK MAU  MM APJ
MQ ENY  MS MSR  MU CES  NH ANA  NK NKS  NT IBB  NX AMU  NZ ANZ  OD MXD  OH JIA  OM MGL  OO SKW
OS AUA  OU CTN  OZ AAR  PC PGT  PD POE  PG BKP  PK PIA  PO PAC  PR PAL  PS AUI  PX ANG  QF QFA
QG CTV  QK JZA  QR QTR  QS TVS  QX QXE  QY BCS  RJ RJA  RO ROT  S7 SBI  SA SAA  SC CDG  SG SEJ
SK SAS  SL TLM  SN BEL  SQ SIA  SU AFL  SV SVA  SY SCX  TG THA  TK THY  TO TVF  TP TAP  TR TGW
TS TSC  TU TAR  TW TWB  U2 EZY  U6 SVR  UA UAL  UL ALK  UO HKE  UX AEA  V7 VOE  VA VOZ  VB VIV
VJ VJC  VN HVN  VS VIR  VY VLG  W4 WMT  W6 WZZ  WF WIF  WK EDW  WN SWA  WS WJA  WY OMA  X3 TUI
XQ SXS  XY KNE  Y4 VOI  YV ASH  YW ANE  YX RPA  Z2 APG  ZH CSZ
""".split()  # noqa: SIM905
ICAO_OF_IATA = dict(zip(_DESIGNATORS[::2], _DESIGNATORS[1::2], strict=True))


def call_sign_key(callsigns: pl.Series) -> pl.Series:
    """Return `callsigns` with ICAO designators, no spaces and no leading zeros."""
    text = pl.col("text").str.to_uppercase().str.replace_all(r"[\s-]", "")
    # Only known designators may hold a digit, or N1023 and N123 would be one aircraft.
    designator = "|".join(["[A-Z]{2,3}", *(code for code in ICAO_OF_IATA if not code.isalpha())])
    parts = text.str.extract_groups(f"^({designator})0*([0-9][0-9A-Z]*)$").struct
    key = pl.coalesce(parts[0].replace(ICAO_OF_IATA) + parts[1], text)
    return callsigns.to_frame("text").select(key).to_series()
