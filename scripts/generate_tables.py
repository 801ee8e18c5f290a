#!/usr/bin/env python3
"""Write gpu-ops/src/math/tables/, or with --check fail if it is out of date. Needs mpmath."""

import struct
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from mpmath import mp, mpf

TABLES = Path(__file__).resolve().parent.parent / "gpu-ops/src/math/tables"
USE_TABLE = "use crate::math::table::Table;\n"
mp.prec = 600


def bits(x: float) -> int:
    return int(struct.unpack("<Q", struct.pack("<d", x))[0])


def from_bits(word: int) -> float:
    return float(struct.unpack("<d", struct.pack("<Q", word))[0])


def nearest(x: mpf) -> float:
    with mp.workprec(53):
        return float(+x)


def split(x: mpf, parts: int = 2) -> list[int]:
    """The bits of doubles whose sum is x, largest first."""
    words = []
    for _ in range(parts):
        words.append(bits(nearest(x)))
        x -= nearest(x)
    return words


def split_at(x: mpf, fraction_bits: int) -> list[int]:
    """As split, with a high part that is a multiple of 2^-fraction_bits."""
    high = mp.nint(x * 2**fraction_bits) / 2**fraction_bits
    return [bits(nearest(high)), bits(nearest(x - high))]


def row(words: Iterable[int]) -> str:
    return "[" + ", ".join(f"0x{word:016x}" for word in words) + "]"


def word(name: str, doc: str, value: int) -> str:
    return f"/// {doc}\npub const {name}: u64 = 0x{value:016x};\n"


def words(name: str, doc: str, values: list[int]) -> str:
    return f"/// {doc}\npub const {name}: [u64; {len(values)}] = {row(values)};\n"


def listing(entries: list[str], per_line: int) -> str:
    lines = (", ".join(entries[k : k + per_line]) for k in range(0, len(entries), per_line))
    return "[\n" + "".join(f"    {line},\n" for line in lines) + "]"


def series(name: str, doc: str, coefficients: Iterable[mpf]) -> str:
    rows = [row(split(coefficient)) for coefficient in coefficients]
    return f"/// {doc}\npub const {name}: [[u64; 2]; {len(rows)}] = {listing(rows, 2)};\n"


def table(name: str, doc: str, entries: Iterable[list[int]]) -> str:
    rows = [row(entry) for entry in entries]
    return f"/// {doc}\npub static {name}: Table<{len(rows)}> = Table({listing(rows, 2)});\n"


def fit(name: str, doc: str, f: Callable[[mpf], mpf], ends: tuple[float, float], terms: int, accuracy: float) -> str:
    """A Chebyshev fit, whose relative error after rounding is checked at 2,001 points."""
    descending = [nearest(coefficient) for coefficient in mp.chebyfit(f, ends, terms)]
    for x in mp.linspace(*ends, 2001):
        value = sum(coefficient * x**k for k, coefficient in enumerate(reversed(descending)))
        assert abs(value / f(x) - 1) < mpf(2) ** -accuracy, f"{name} is not accurate enough"
    entries = [f"f64::from_bits(0x{bits(coefficient):016x})" for coefficient in reversed(descending)]
    doc = f"{doc}, within 2^-{accuracy} relative."
    return f"/// {doc}\npub const {name}: [f64; {terms}] = {listing(entries, 2)};\n"


def wide(name: str, doc: str, x: mpf) -> str:
    fraction, exponent = mp.frexp(x)
    integer = int(mp.nint(fraction * 2**256))
    limbs = row(integer >> (64 * k) & (2**64 - 1) for k in range(4))
    return f"/// {doc}\npub const {name}: Wide =\n    Wide::constant({exponent}, {limbs});\n"


def exp_tables() -> list[str]:
    return [
        USE_TABLE,
        word("INVERSE_STEP", "128 / ln 2.", bits(nearest(128 / mp.ln2))),
        words("STEP", "ln 2 / 128, in three parts.", split(mp.ln2 / 128, 3)),
        words("LN_2", "ln 2.", split(mp.ln2)),
        series("TAYLOR", "1 / k! for k from 0.", (1 / mp.factorial(k) for k in range(13))),
        series("EVEN", "1 / (2 k)!.", (1 / mp.factorial(2 * k) for k in range(6))),
        series("ODD", "1 / (2 k + 1)!.", (1 / mp.factorial(2 * k + 1) for k in range(6))),
        table("POWERS", "2^(j / 128).", (split(mp.power(2, mpf(j) / 128)) for j in range(128))),
    ]


def log_entry(first: float, last: float) -> list[int]:
    """The entry for the significands from first to last, with the checks that log.rs relies on."""
    middle = mpf(1) if first <= 1 <= last else (mpf(first) + mpf(last)) / 2
    with mp.workprec(9):
        c = 1 / middle
    entry = split_at(-mp.log(c), 42)
    for m in (mpf(first), mpf(last)):
        z = c * m - 1
        assert abs(z) < mpf(2) ** -8, "z must be exact"
        assert abs(z) ** 3 / 3 < abs(mp.log(m)) * mpf(2) ** -16.5, "the cubic term must be small"
        assert c == 1 or abs(from_bits(entry[0])) >= 1.004 * abs(z), "the first sum must be ordered"
        assert c == 1 or abs(mp.log(m)) > mpf(2) ** -11, "the table's error must stay small"
    code = (bits(float(c)) - bits(0.5)) >> 44
    assert code < 512 and entry[0] & 0x1FF == 0, "c must fit below the high part"
    return [entry[0] | code, entry[1]]


def log_tables() -> list[str]:
    # 1 lies in the middle of an entry.
    first = bits(1.0) - (150 << 44) - (1 << 43)
    bounds = [(from_bits(first + (j << 44)), from_bits(first + ((j + 1) << 44) - 1)) for j in range(256)]
    return [
        USE_TABLE,
        word("FIRST", "The least significand m.", first),
        words("LN_2", "ln 2, with a high part that is a multiple of 2^-42.", split_at(mp.ln2, 42)),
        words("LOG2_E", "1 / ln 2.", split(1 / mp.ln2)),
        words("LOG10_E", "1 / ln 10.", split(1 / mp.ln10)),
        series("TAYLOR", "The series of ln(1 + z) / z.", (mpf(-1) ** k / (k + 1) for k in range(12))),
        table("LOGARITHMS", "-ln c, with c in the lowest 9 bits of the high part.", (log_entry(*b) for b in bounds)),
    ]


def circular_tables() -> list[str]:
    with mp.workprec(1600):
        turns = int(mp.floor(mp.ldexp(1 / (2 * mp.pi), 64 * 21)))
    limbs = [f"0x{turns >> (64 * k) & (2**64 - 1):016x}" for k in reversed(range(23))]
    return [
        USE_TABLE,
        word("INVERSE_STEP", "256 / pi.", bits(nearest(256 / mp.pi))),
        words("STEP", "pi / 256, in three parts.", split(mp.pi / 256, 3)),
        "/// 1 / (2 pi), highest limb first. Two limbs come before the point.\n"
        f"pub static TURNS_PER_RADIAN: [u64; {len(limbs)}] = {listing(limbs, 4)};\n",
        table("SINES", "sin(j pi / 256).", (split(mp.sinpi(mpf(j) / 256)) for j in range(129))),
    ]


def inverse_circular_tables() -> list[str]:
    angles = (split_at(mp.atan(mpf(j) / 128), 50) for j in range(129))
    return [
        USE_TABLE,
        words("RIGHT_ANGLE", "pi / 2, with a high part that is a multiple of 2^-50.", split_at(mp.pi / 2, 50)),
        series("TAYLOR", "The series of atan(z) / z in z^2.", (mpf(-1) ** k / (2 * k + 1) for k in range(6))),
        table("ANGLES", "atan(j / 128), with high parts that are multiples of 2^-50.", angles),
    ]


def erf_tables() -> list[str]:
    points = [mpf(j) / 64 for j in range(6 * 64 + 1)]
    return [
        USE_TABLE,
        table("VALUES", "erf(j / 64).", (split(mp.erf(a)) for a in points)),
        table("SLOPES", "The derivative at j / 64.", (split(2 / mp.sqrt(mp.pi) * mp.exp(-a * a)) for a in points)),
    ]


def erfc_tables() -> list[str]:
    points = [a for j in range(512) if (a := mpf(from_bits(bits(2.0) + (j << 45))) - 2) < 27.4]
    doc = "e^(a^2) erfc a, where a + 2 runs through the numbers of 8 bits from 2 up."
    return [
        USE_TABLE,
        words("SLOPE_AT_ZERO", "-2 / sqrt(pi).", split(-2 / mp.sqrt(mp.pi))),
        table("SCALED_VALUES", doc, (split(mp.exp(a * a) * mp.erfc(a)) for a in points)),
    ]


def fitted_tables() -> list[str]:
    def log2_series(square: mpf) -> mpf:
        return 2 / mp.ln2 * mp.hyp2f1(0.5, 1, 1.5, square)

    return [
        fit("INVERSE_CBRT", "m^(-1/3) for m from 1 to 2", lambda m: 1 / mp.cbrt(m), (1, 2), 6, 16.5),
        fit("EXP2", "2^f for |f| <= 1/2", lambda f: mp.power(2, f), (-0.5, 0.5), 9, 39.5),
        fit("LOG2", "log2((1 + s) / (1 - s)) / s in s^2, for |s| < 0.172", log2_series, (0, 0.0296), 7, 51),
    ]


def wide_tables() -> list[str]:
    return [
        "use crate::math::wide::Wide;\n",
        wide("LN_2", "ln 2.", mp.ln2),
        wide("LOG2_E", "1 / ln 2.", 1 / mp.ln2),
        wide("LOG10_E", "1 / ln 10.", 1 / mp.ln10),
        wide("RIGHT_ANGLE", "pi / 2.", mp.pi / 2),
        wide("ERF_SLOPE", "2 / sqrt(pi).", 2 / mp.sqrt(mp.pi)),
    ]


MODULES: dict[str, Callable[[], list[str]]] = {
    "circular": circular_tables,
    "erf": erf_tables,
    "erfc": erfc_tables,
    "exp": exp_tables,
    "fitted": fitted_tables,
    "inverse_circular": inverse_circular_tables,
    "log": log_tables,
    "wide": wide_tables,
}


def write_or_check(files: dict[Path, str]) -> int:
    """Writes the files, or with --check compares them. Returns the exit status."""
    for path, text in files.items():
        if "--check" not in sys.argv:
            path.write_text(text, encoding="utf-8", newline="\n")
        elif not path.exists() or path.read_text(encoding="utf-8") != text:
            print(f"{path} is out of date: run {sys.argv[0]}")
            return 1
    return 0


def main() -> int:
    header = "//! Generated by `scripts/generate_tables.py`. Doubles are given by their bits.\n"
    files = {name: "\n".join([header, *items()]) for name, items in MODULES.items()}
    files["mod"] = header + "\n" + "".join(f"#[rustfmt::skip]\npub mod {name};\n" for name in sorted(MODULES))
    return write_or_check({TABLES / f"{name}.rs": text for name, text in files.items()})


if __name__ == "__main__":
    sys.exit(main())
