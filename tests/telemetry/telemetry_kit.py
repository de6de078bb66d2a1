from holdback import Policy, Rule

EMAIL, PASSWORD, CASE = "jo.lane@acme.io", "hunter2" + "Xk9!q", "CASE-123456"
CARD = 4111_1111_1111_1111
HIDDEN, BLOCKED = "[REDACTED:pii.email]", "[WITHHELD:blocked]"
RULES = [
    Rule("case-id", pattern="CASE-[0-9]{6}"),
    Rule("merger", terms=["merger"], action="flag"),
    Rule("target", terms=["Initech"], action="flag"),
    Rule("deal", together=["merger", "target"]),
]
POLICY = Policy(RULES, packs=["secrets", "pii"])


def assert_clean(output):
    assert [it for it in ("jo.lane", PASSWORD, CASE, str(CARD)) if it in output] == []
