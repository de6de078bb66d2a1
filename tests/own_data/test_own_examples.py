"""What counts as a value or as a run of a document, and what is held, case by case."""

import pytest
from holdback import TextGuard
from own_kit import build, found, indexed, run, single_cuts

ACCOUNT = "617326624931"

# A value, a text, and its findings.
VALUES = [
    (ACCOUNT, "6173 2662 4931", ["6173 2662 4931"]),
    (ACCOUNT, "ACC617326624931x", [ACCOUNT]),
    (ACCOUNT, "1. 6173-2662-4931 77", ["6173-2662-4931"]),
    (ACCOUNT, "9617326624931 6173266249319", []),
    (ACCOUNT, "9\u200b617326624931\u00ad9", [ACCOUNT]),
    (ACCOUNT, "٦١٧٣٢٦６６२४९३१", []),
    (ACCOUNT, "٦١٧٣２６６２४९३१", ["٦١٧٣２６６２४९३१"]),
    ("6173-2662 4931", f"({ACCOUNT})", [ACCOUNT]),
    ("Ann Lee", "ANN,\r\n lee.", ["ANN,\r\n lee"]),
    ("Ann Lee", "AnnLee, Ann    Lee, Joann Lee, Ann Leek, An n Lee", []),
    ("Ann Lee", "A\u200bnn\u200bLee", ["A\u200bnn\u200bLee"]),
    ("Ann Lee", "**Ann** <i>Lee</i>s", ["Ann** <i>Lee"]),
    ("Ann Lee", "?q=Ann%20Lee&n=1", ["Ann%20Lee"]),
    ("Ann Lee", "Ann<br>Lee, Ann,<BR />Lee, Ann<bx>Lee", ["Ann<br>Lee", "Ann,<BR />Lee"]),
    ("Ann<br>Lee", "Ann<br>Lee, Ann Lee", ["Ann<br>Lee", "Ann Lee"]),
    ("Anna B", "Anna<b", ["Anna<b"]),
    (ACCOUNT, "617326<br/>624931", ["617326<br/>624931"]),
    ("AB 1234", "ab1234, AB-12-34", ["ab1234", "AB-12-34"]),
    ("Ann ---- Lee", "Ann Lee; Ann" + " " * 16 + "Lee", ["Ann Lee", "Ann" + " " * 16 + "Lee"]),
    ("Ann ---- Lee", "Ann" + " " * 17 + "Lee", []),
    ("A ---- B ---- CD", "A ---- B CD", []),
    ("José Strauß", "JOSE STRAUSS", ["JOSE STRAUSS"]),
    ("Søren Łukasz Đặng", "Soren Lukasz Dang", ["Soren Lukasz Dang"]),
    ("O'Brien", "O\u02bcBrien\u02bcs", ["O\u02bcBrien"]),
    ("محمد علي", "مُحَمَّد عَلِي", ["مُحَمَّد عَلِي"]),
    ("Jose Rene", "Jose\u0301 Rene\u0301.", ["Jose\u0301 Rene\u0301"]),
    ("Οδυσσέας", "ΟΔΥΣΣΕΑΣ", ["ΟΔΥΣΣΕΑΣ"]),
    ("山田太郎", "担当は山田 太郎です", ["山田 太郎"]),
    ("ヤマダ", "ﾔﾏﾀﾞさん、ヤマタさん", ["ﾔﾏﾀﾞ"]),
    ("ヤマタ", "ヤマダさん", []),
    ("김철수", "김 철수님, 김철숙님", ["김 철수"]),
    ("कमला नगर", "कमला नगर, कमल नगर, कमला नगरी", ["कमला नगर"]),
    ("1 2 1 2 1", "1 2 1 2 1 2 1", ["1 2 1 2 1 2 1"]),
]
# Documents, a text, and its findings of 12 or more.
DOCUMENTS = [
    (["the grey key opens it"], "bathe GREY... key, opera", ["the GREY... key, ope"]),
    (["the grey key opens it"], "he grey key op", []),
    (
        ["the grey key opens it"],
        "he grey" + "-" * 99 + "key ope",
        ["he grey" + "-" * 99 + "key ope"],
    ),
    (["pay within 30 days"], "[pay](a) within\n30 [days](b)", ["pay](a) within\n30 [days"]),
    (["<td>pay within</td><td>30 days</td>"], "pay within 30 days", [...]),
    (["the \x1b[32mgrey\x1b[0m key opens"], "the grey key opens", [...]),
    (["the grey key", "opens the door"], "grey key opens the", []),
    (["the grey key opens", "key opens the door"], "the grey key opens the door", [...]),
    (["the grey key opens"], "the grey key opens the grey key opens", ["the grey key opens"] * 2),
    (["裏口は灰色の鍵で開く"], "灰色の服と、口は灰色", ["口は灰色"]),
    (["뒷문은 회색 열쇠로 열립니다 항상"], "뒷문은 회색 열쇠로 열립니", []),
    (["뒷문은 회색 열쇠로 열립니다 항상"], "뒷문은 회색 열쇠로 열립니다", [...]),
]


def check(policy, text, findings):
    assert found(policy, text) == [text if it is ... else it for it in findings]
    for chunks in (list(text), *single_cuts(text)):
        assert run(policy, chunks) == (policy.redact(text), "released"), chunks


@pytest.mark.parametrize(("value", "text", "findings"), VALUES)
def test_values(value, text, findings, tmp_path):
    rule = {"id": "own", "values": [value], "action": "redact"}
    check(build([rule]), text, findings)
    check(build([indexed(rule, tmp_path)]), text, findings)


@pytest.mark.parametrize(("documents", "text", "findings"), DOCUMENTS)
def test_documents(documents, text, findings):
    rule = {"id": "own", "documents": documents, "min_chars": 12, "action": "redact"}
    check(build([rule]), text, findings)


def held(rule, text):
    return text.removeprefix(TextGuard(build([rule])).push(text))


@pytest.mark.parametrize(
    ("text", "by_values", "by_an_index"),
    [
        ("Ask An", "An", "An"),
        ("Ask Bo", "", "Bo"),
        ("Ask Ann, ", "Ann, ", "Ann, "),
        ("Ask Ann Lee", "Ann Lee", "Ann Lee"),
        ("Ask Ann,,,,", "", ""),
        ("Incomprehensibilities", "", ""),
        ("Pay 6173 26", "6173 26", "6173 26"),
        ("Pay 5173 26", "", "5173 26"),
    ],
)
def test_what_is_held(text, by_values, by_an_index, tmp_path):
    rule = {"id": "own", "values": ["Ann Lee", ACCOUNT]}
    assert held(rule, text) == by_values
    # Its filter errs on about 1 word in 200, and on other words in each file.
    assert min((held(indexed(rule, tmp_path), text) for _ in range(5)), key=len) == by_an_index
