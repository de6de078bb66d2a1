"""Judged by what handlers write, with the standard formatters and with other packages'."""

import copy
import io
import json
import logging
import logging.config
import logging.handlers
import os
import pickle
import queue
import random
import subprocess
import sys
from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from http import HTTPStatus

import pytest
from holdback import Withheld
from holdback._telemetry.document import MAX_CHARS, MAX_DEPTH, MAX_VALUES
from holdback.logging import PolicyFilter
from telemetry_kit import BLOCKED, CARD, CASE, EMAIL, HIDDEN, PASSWORD, POLICY, assert_clean

Login = namedtuple("Login", "user password")


@dataclass
class User:
    password: str
    email: str = field(repr=False)

    def __str__(self):
        return "a user"


class Broken:
    def __repr__(self):
        raise ValueError(EMAIL)


class Masked(dict):
    def __repr__(self):
        return "<hidden>"


class Everything(logging.Formatter):
    """The usual line, then all that any formatter could find in the record."""

    def format(self, record):
        fields = vars(record)
        by_str, by_repr = (json.dumps(fields, default=it, skipkeys=True) for it in (str, repr))
        return f"{super().format(record)}\n>>>{fields!r}{by_str}{by_repr}"


class Log(logging.Logger):
    def __init__(self, formatter=None, *, filters=1):
        super().__init__("app")
        self.handler = logging.StreamHandler(io.StringIO())
        self.handler.setFormatter(formatter or Everything())
        self.handler.filters += [PolicyFilter(POLICY) for _ in range(filters)]
        self.addHandler(self.handler)

    def written(self):
        output = self.handler.setStream(io.StringIO()).getvalue()
        assert_clean(output)
        return output.removesuffix("\n").partition("\n>>>")[0]


@pytest.fixture(params=[1, 2], ids=["once", "twice"])
def log(request):
    return Log(filters=request.param)


@pytest.fixture(autouse=True)
def _logging_reports_no_error(capsys):
    yield
    assert capsys.readouterr().err == ""


def extras(extra):
    """As the formatter finds them."""
    log, records = Log(), []
    log.handler.addFilter(lambda record: records.append(record) or True)
    log.info("hello", extra=extra)
    assert log.written() in ("hello", BLOCKED)
    standard = {*vars(logging.makeLogRecord({})), "message"}
    return {key: value for key, value in vars(records[0]).items() if key not in standard}


MESSAGES = [
    (("100% clean",), "100% clean"),
    (("%s took %.1f%%, %r, %#x", "it", 2.25, Decimal(1), 255), "it took 2.2%, Decimal('1'), 0xff"),
    ((f"to {EMAIL}",), f"to {HIDDEN}"),
    (("to %r", EMAIL), f"to '{HIDDEN}'"),
    (("%d%% to %s@%s", 5, "jo.lane", "acme.io"), f"5% to {HIDDEN}"),
    (("password=%s", PASSWORD), "password=[REDACTED:secrets.password]"),
    (("password=%(p)s", {"p": PASSWORD, "x": EMAIL}), "password=[REDACTED:secrets.password]"),
    (("as jo/%(password)s", {"password": PASSWORD}), "as jo/[REDACTED:secrets.password]"),
    (("%(password)r", {"password": PASSWORD + "\\z9"}), "'[REDACTED:secrets.password]'"),
    ((Masked(key=PASSWORD),), "<hidden>"),
    (("with %s", Masked(key=PASSWORD)), "with <hidden>"),
    (("card %d", CARD), "card [REDACTED:pii.credit_card]"),
    (("%.2s", EMAIL), "jo"),
    (("%s", User(PASSWORD, EMAIL)), "a user"),
    (("%s", {"to": EMAIL}), f"{{'to': '{HIDDEN}'}}"),
    ((ValueError(EMAIL),), HIDDEN),
    ((f"to {EMAIL}".encode(),), f"b'to {HIDDEN}'"),
    (({"to": EMAIL, "case": CASE},), f"{{'to': '{HIDDEN}', 'case': '{BLOCKED}'}}"),
    (("\udce9 %s", EMAIL), f"\\udce9 {HIDDEN}"),
    (("CASE-%d %s", 123456, "x"), BLOCKED),
    (("%d", EMAIL), "[WITHHELD:unprintable]"),
    (("password=%s %s", PASSWORD), "[WITHHELD:unprintable]"),
    (("%s %s", EMAIL, Broken()), "[WITHHELD:unprintable]"),
    ((Broken(),), "[WITHHELD:unprintable]"),
]


@pytest.mark.parametrize(("arguments", "expected"), MESSAGES, ids=range(len(MESSAGES)))
def test_messages(log, arguments, expected):
    log.info(*arguments)
    assert log.written() == expected


def test_a_message_is_what_the_policy_makes_of_it_however_it_is_split():
    rng, log = random.Random(0), Log()
    words = [EMAIL, f"password={PASSWORD}", CASE, str(CARD), "5%", '{"a": "', "é\n", "and", "so"]
    for _ in range(400 * int(os.environ.get("HOLDBACK_SEEDS", "1"))):
        text = " ".join(rng.choices(words, k=4))
        start, middle, end = sorted(rng.choices(range(len(text)), k=3))
        template = "%s%s".join(part.replace("%", "%%") for part in (text[:start], text[end:]))
        log.info(template, text[start:middle], text[middle:end])
        try:
            expected = POLICY.redact(text)
        except Withheld:
            expected = BLOCKED
        assert log.written() == expected


def test_the_template_is_kept_where_it_can_be():
    record = logging.makeLogRecord({"msg": "%d to %s", "args": (3, EMAIL)})
    assert PolicyFilter().filter(record) is True
    assert (record.msg, record.args) == ("%d to %s", (3, HIDDEN))


@pytest.mark.parametrize(("number", "kept"), [(64, 63), (65, 0)])
def test_arguments_stay_only_if_the_message_shows_them(number, kept):
    arguments = (*["so"] * (number - 1), PASSWORD)
    record = logging.makeLogRecord({"msg": "%s " * (number - 1) + "password=%s", "args": arguments})
    PolicyFilter().filter(record)
    assert record.args == ("so",) * kept + ("[REDACTED]",) * (number - kept)
    assert record.getMessage().endswith("so password=[REDACTED:secrets.password]")


def fail():
    try:
        raise KeyError(EMAIL)
    except KeyError as cause:
        error = ValueError(f"password={PASSWORD}")
        error.add_note(f"card {CARD}")
        raise ExceptionGroup("several", [error]) from cause


def test_exceptions_with_causes_notes_and_groups(log):
    try:
        fail()
    except ExceptionGroup:
        log.exception("failed")
        expected = logging.Formatter().formatException(sys.exc_info())
    assert all(str(secret) in expected for secret in (EMAIL, PASSWORD, CARD))
    assert log.written() == "failed\n" + POLICY.redact(expected)
    log.error("failed", exc_info=ValueError(CASE))
    assert log.written() == f"failed\n{BLOCKED}"


def test_what_an_earlier_handler_has_cached(log):
    log.handlers.insert(0, earlier := logging.StreamHandler(io.StringIO()))
    log.error("to %s", EMAIL, exc_info=ValueError(EMAIL))
    assert earlier.stream.getvalue().count(EMAIL) == 2
    assert log.written() == f"to {HIDDEN}\nValueError: {HIDDEN}"


def test_a_record_from_another_process(log):
    fields = dict.fromkeys(["exc_text", "stack_info", "threadName", "name"], EMAIL)
    log.handle(logging.makeLogRecord({"msg": "hi", "levelno": 20, **fields}))
    assert log.written() == f"hi\n{HIDDEN}\n{HIDDEN}"


def test_a_stack_shows_source_lines(log):
    log.info("hi", stack_info=bool("jo.lane@acme.io"))
    assert f'stack_info=bool("{HIDDEN}")' in log.written()


def test_extra_fields_are_redacted_in_copies():
    hidden = "[REDACTED:secrets.password]"
    extra = {
        "password": PASSWORD,
        "deep": {"rows": [{"to": (EMAIL, 1)}], "db_password": [PASSWORD], "set": {EMAIL}},
        "by_user": {EMAIL: 1, "al@acme.io": 2, 3: 3, "3": 4},
        "header": {"name": "password", "value": PASSWORD},
        "body": b"\xff " + EMAIL.encode(),
        "card": CARD,
        "user": User(PASSWORD, EMAIL),
        "login": Login("jo", PASSWORD),
        "prose": "password: 春の海2031",
        EMAIL: True,
    }
    before = copy.deepcopy(extra)
    assert extras(extra) == {
        "password": hidden,
        "deep": {"rows": [{"to": (HIDDEN, 1)}], "db_password": [hidden], "set": {HIDDEN}},
        "by_user": {HIDDEN: 1, f"{HIDDEN} (2)": 2, 3: 3, "3": 4},
        "header": {"name": "password", "value": hidden},
        "body": rb"\xff " + HIDDEN.encode(),
        "card": "[REDACTED:pii.credit_card]",
        "user": "a user",
        "login": f"Login(user='jo', password='{hidden}')",
        "prose": f"password: {hidden}",
        HIDDEN: True,
    }
    assert extra == before


def test_the_second_of_a_pair_has_the_first_for_its_key():
    hidden = "[REDACTED:secrets.password]"
    form, headers = [("user", "jo"), ("password", PASSWORD), ("next", "/")], [[b"pwd", PASSWORD]]
    found = extras({"form": form, "headers": headers, "password": ("jo-pw1!x", PASSWORD), "n": 1})
    assert found["form"] == [("user", "jo"), ("password", hidden), ("next", "/")]
    assert (found["headers"], found["password"][1]) == ([[b"pwd", hidden]], hidden)


def test_a_container_that_masks_itself_stays_masked():
    assert repr(extras({"settings": Masked(key=PASSWORD)})["settings"]) == "<hidden>"


def test_clean_arguments_stay_though_their_copies_print_otherwise():
    record = logging.makeLogRecord({"msg": "%s took %.1f", "args": (Counter("a"), Fraction(1, 3))})
    PolicyFilter().filter(record)
    assert record.args == ({"a": 1}, Fraction(1, 3))
    assert record.getMessage() == "Counter({'a': 1}) took 0.3"


def test_an_exception_keeps_the_name_of_its_class():
    record = logging.makeLogRecord({"exc_info": (KeyError, KeyError(EMAIL), None)})
    for _ in range(2):
        PolicyFilter().filter(record)
    assert record.exc_info[0].__name__ == "KeyError"
    assert str(pickle.loads(pickle.dumps(record.exc_info[1]))) == f"KeyError: '{HIDDEN}'"


def test_an_object_that_logs_as_it_is_printed():
    log = Log(logging.Formatter())

    class Lazy:
        def __str__(self):
            return "it"

        def __repr__(self):
            log.info("loading %s", self)
            log.info("loaded %s", self)
            return "Lazy()"

    log.info("got %s", Lazy())
    lines = log.written().splitlines()
    assert (len(lines), lines[-1]) == (7, "got it")


def test_clean_values_keep_their_types():
    values = [1, 0.5, float("inf"), None, True, b"\xff", "\udce9", Decimal("1.5"), HTTPStatus.OK]
    extra = {"values": [*values, datetime(2026, 3, 2), (), {"a": 1, "A": 2}], "to": EMAIL}
    assert repr(extras(extra)["values"]) == repr(extra["values"])


def test_only_the_field_at_fault_is_withheld():
    loop = []
    loop += [loop, loop]
    extra = {"case": [CASE], "broken": Broken(), "loop": loop, "to": EMAIL, "n": 1, CASE: 2}
    assert extras(extra) == {
        "case": BLOCKED,
        "broken": "[WITHHELD:unprintable]",
        "loop": "[WITHHELD:too_large]",
        "to": HIDDEN,
        "n": 1,
        BLOCKED: BLOCKED,
    }


def test_rules_that_block_together_withhold_every_field():
    log = Log(logging.Formatter("%(name)s %(message)s %(firm)s"))
    log.info("the merger", extra={"firm": "Initech"})
    assert log.written() == f"app {BLOCKED} {BLOCKED}"


def nested(depth):
    return [nested(depth - 1)] if depth else 1


def test_limits():
    assert extras({"a": nested(MAX_DEPTH)}) == {"a": nested(MAX_DEPTH)}
    half = " " * (MAX_CHARS // 2)
    for value in (nested(MAX_DEPTH + 1), [half] * 1000, [0] * (MAX_VALUES + 1)):
        assert extras({"a": value}) == {"a": "[WITHHELD:too_large]"}


@pytest.mark.parametrize(("style", "form"), [("%", "%(n)d %(n).0f"), ("{", "{n:d} {n:.0f}")])
def test_a_redacted_number_does_not_break_its_format(style, form):
    log = Log(logging.Formatter(form, style=style))
    log.info("", extra={"n": CARD})
    assert log.written() in ("0 0", "[REDACTED:pii.credit_card] [REDACTED:pii.credit_card]")


def test_arguments_that_cannot_even_be_listed(log):
    class Unlistable(dict):
        def items(self):
            raise ValueError(EMAIL)

    log.error("%(to)s", Unlistable(to=EMAIL), extra={"to": EMAIL}, exc_info=ValueError(EMAIL))
    assert log.written() == "[WITHHELD:unprintable]"


def test_uvicorns_formatters():
    formatters = pytest.importorskip("uvicorn.logging")
    log = Log(formatters.AccessFormatter("%(client_addr)s %(request_line)s %(status_code)s"))
    for path in ("/u?to=jo.lane%40acme.io", f"/{CASE}"):
        log.info('%s - "%s %s HTTP/%s" %d', "127.0.0.1:80", "GET", path, "1.1", 200)
    redacted, blocked = log.written().splitlines()
    assert redacted == f"127.0.0.1:80 GET /u?to={HIDDEN} HTTP/1.1 200 OK"
    assert blocked.startswith(f"{BLOCKED} {BLOCKED}")

    log = Log(formatters.DefaultFormatter("%(message)s", use_colors=True))
    log.info("%d password=%s", 7777, PASSWORD, extra={"color_message": "%d \x1b[1m%s"})
    assert log.written() == "7777 \x1b[1m[REDACTED]"


def test_python_json_logger():
    log = Log(pytest.importorskip("pythonjsonlogger.json").JsonFormatter())
    extra = {"password": PASSWORD, "user": User("", EMAIL), "n": [1]}
    log.error("to %s", EMAIL, extra=extra, exc_info=ValueError(EMAIL))
    written = json.loads(log.written())
    assert (written["message"], written["n"]) == (f"to {HIDDEN}", [1])
    assert written["exc_info"].endswith(f"ValueError: {HIDDEN}")


def test_structlog():
    structlog = pytest.importorskip("structlog")
    formatter, steps = structlog.stdlib.ProcessorFormatter, structlog.processors
    chain = [formatter.remove_processors_meta, steps.format_exc_info, steps.JSONRenderer()]
    log = Log(formatter(processors=chain))
    bound = structlog.stdlib.BoundLogger(log, [formatter.wrap_for_formatter], {"to": EMAIL})
    try:
        fail()
    except ExceptionGroup:
        bound.exception("failed", password=PASSWORD, case=CASE)
        log.exception("to %s", EMAIL)
    own, foreign = map(json.loads, log.written().splitlines())
    assert (own["event"], own["to"], own["case"]) == ("failed", HIDDEN, BLOCKED)
    assert foreign["event"] == f"to {HIDDEN}"
    assert all(f"KeyError: '{HIDDEN}'" in it["exception"] for it in (own, foreign))


@pytest.mark.parametrize("place", ["before the queue", "after it"])
def test_a_queue(place):
    log, front = Log(filters=place == "after it"), logging.Logger("app")
    front.addHandler(handler := logging.handlers.QueueHandler(records := queue.Queue()))
    if place == "before the queue":
        handler.addFilter(PolicyFilter(POLICY))
    extra = {"user": User(PASSWORD, EMAIL), "card": CARD}
    front.error("password=%s", PASSWORD, extra=extra, exc_info=ValueError(EMAIL))
    log.handle(pickle.loads(pickle.dumps(records.get_nowait())))  # as between processes
    assert log.written() == f"password=[REDACTED:secrets.password]\nValueError: {HIDDEN}"


def test_threads():
    log = Log(logging.Formatter("%(message)s %(n)d"))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: log.info("%d %s", n, EMAIL, extra={"n": n}), range(400)))
    assert sorted(log.written().splitlines()) == sorted(f"{n} {HIDDEN} {n}" for n in range(400))


def test_dict_config_with_a_policy_file_and_a_child_logger(tmp_path):
    (tmp_path / "policy.toml").write_text("[[rule]]\nid = 'case-id'\npattern = 'CASE-[0-9]{6}'")
    file = {"class": "logging.FileHandler", "filename": "app.log", "filters": ["holdback"]}
    config = {
        "version": 1,
        "filters": {"holdback": {"()": "holdback.logging.PolicyFilter", "policy": "policy.toml"}},
        "handlers": {"file": file},
        "root": {"handlers": ["file"]},
    }
    program = f"""
import logging.config, sys
logging.config.dictConfig({config})
logging.getLogger("a.b").error("%s", "{CASE}")
assert "opentelemetry" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert (tmp_path / "app.log").read_text() == BLOCKED + "\n"
