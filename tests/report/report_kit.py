import io
import re

from audit_records import line
from click.testing import CliRunner
from holdback._cli import main
from holdback._report.reading import Reader
from holdback._report.summary import Summary


def summed(lines):
    summary, reader = Summary(), Reader()
    for batch in reader.batches(io.StringIO("".join(lines)), "audit.jsonl"):
        summary.take(batch)
    return summary, reader


def report(*arguments, input=None):
    result = CliRunner().invoke(main, ["report", *map(str, arguments)], input=input)
    assert result.exception is None or isinstance(result.exception, SystemExit), result.exception
    return result


def shown(entries, *options):
    """The report, with single spaces between columns."""
    result = report("-", *options, input="".join(map(line, entries)))
    assert result.exit_code == 0, result.output
    return squeezed(result.stdout)


def squeezed(text):
    return re.sub(" +", " ", text)
