"""ksqlDB leaves date patterns, regular expressions and printing to Java, so Java is the judge."""

import itertools
import random
import subprocess
from pathlib import Path

from tests.support.sql_expressions import Rows

ZONES = ["UTC", "America/Los_Angeles", "Europe/Paris", "Asia/Kolkata", "-03:30"]
WHOLE_PATTERNS = [
    *("yyyy-MM-dd HH:mm:ss.SSS", "yyyy-MM-dd'T'HH:mm:ssXXX", "yyyyMMddHHmmss", "d/M/uuuu H:m:s Z"),
    *("EEE, dd MMM yyyy hh:mm a z", "EEEE MMMM d yyyy K:mm a VV", "yyyy-DDD kk:mm x"),
    *("yyyy-MM-dd HH:mm[:ss[.SSSSSS]] O", "dd.MM.yy HH 'o''clock' zzzz", "yyyy-MM-dd A"),
]
# F is left out, since Java before 19 gets it wrong.
PATTERNS = [*WHOLE_PATTERNS, "YYYY-ww-e W", "G QQQ QQQQ q L n N", "X XX xxx ZZZZ ZZZZZ OOOO", "b"]
EXPRESSIONS = [
    *(r"\d+", r"\w+", r"\W", r"\s*", r"[\d.]+", r"[^\w ]", r"(?i)fig", r"\p{Upper}", r"\p{L}+"),
    *(r"\bf", r"[a-z&&[^aeiou]]", r"(?<n>f)(i)?", r"\Q.5\E", r"f*+i", r"^.|.$", r"(.)\1", "("),
    *(r"\x41|\u00e9|\0101", r"(?U)\w+", r"(?<=\d)\.", r"\h", "x*", "[", r"(?iu)É", r"\z"),
]
TEXTS = ["Fig 12.5, café  ٣ ffi A_b", "", "éf [x]"]


def disagreements(kind, schema, expression, rows):
    questions = "".join("\t".join(map(str, (kind, *row))) + "\n" for row in rows)
    command = ["java", "-XX:TieredStopAtLevel=1", str(Path(__file__).with_name("Oracle.java"))]
    java = subprocess.run(
        command, input=questions, capture_output=True, encoding="utf-8", check=True
    )
    compiler = Rows(schema)
    ours = compiler.program.function("row", compiler.compile(expression))
    answers = zip(rows, java.stdout.splitlines(), strict=True)
    return [(row, answer, ours(row)) for row, answer in answers if str(ours(row)) != answer]


def moments():
    chance = random.Random(1)
    new_years = [1_735_603_200_000, 1_609_459_200_000, 1_672_531_199_999]
    return [*new_years, *(chance.randrange(946_684_800_000, 2 * 10**12) for _ in range(25))]


def test_formatting_times():
    rows = list(itertools.product(moments(), PATTERNS, ZONES))
    call = "TIMESTAMPTOSTRING(t, p, z)"
    assert disagreements("format", "t BIGINT, p STRING, z STRING", call, rows) == []


def test_parsing_times():
    printer = Rows("t BIGINT, p STRING, z STRING")
    write = printer.program.function("row", printer.compile("TIMESTAMPTOSTRING(t, p, z)"))
    rows = [(write(r), r[1], r[2]) for r in itertools.product(moments(), WHOLE_PATTERNS, ZONES)]
    rows = [row for row in rows if "IST" not in row[0]]  # Java takes it for Iceland's.
    odd = ["2023-02-30 24:00", "2023-13-01 00:00", "2023-1-01 00:00", "2024-03-31 02:30", "x"]
    rows += [(text, "yyyy-MM-dd HH:mm", "Europe/Paris") for text in [*odd, "2024-10-27 02:30"]]
    call = "STRINGTOTIMESTAMP(t, p, z)"
    assert disagreements("parse", "t STRING, p STRING, z STRING", call, rows) == []


def test_regular_expressions():
    rows = list(itertools.product(TEXTS[::2], EXPRESSIONS, ["<$0>", r"\$\\"]))
    rows += [(text, r"(?<n>f)(i)?", new) for text in TEXTS for new in ("$2${n}", "$10")]
    call = "REGEXP_REPLACE(t, p, n)"
    assert disagreements("replace", "t STRING, p STRING, n STRING", call, rows) == []


def test_printing_doubles():
    texts = [
        "0.001",
        "0.00099",
        "9999999",
        "1e7",
        "-1.25e300",
        "4.9e-324",
        "-0",
        "NaN",
        "1f",
        "1_0",
    ]
    call = "CAST(CAST(t AS DOUBLE) AS STRING)"
    assert disagreements("double", "t STRING", call, list(zip(texts))) == []


def test_printing_distant_dates():
    days = [0, -719_162, -719_528, -719_529, 2_932_896, 2_932_897, 2**31 - 1, -(2**31)]
    assert disagreements("date", "d DATE", "CAST(d AS STRING)", list(zip(days))) == []


def test_the_order_of_a_maps_entries():
    chance = random.Random(1)
    texts = [",".join(f"k{chance.randrange(999)}" for _ in range(size)) for size in range(1, 40)]
    call = "CAST(AS_MAP(SPLIT(t, ','), TRANSFORM(SPLIT(t, ','), key => 0)) AS STRING)"
    assert disagreements("map", "t STRING", call, list(zip(texts))) == []
