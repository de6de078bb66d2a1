"""Policy.scan on whole texts, beside Hyperscan's block mode and ahocorasick-rs.

A warm policy is new in each round, and has scanned the other half of the corpus. On the one long
text neither side converts `str` to UTF-8; on each answer both do.
"""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from time import perf_counter

import hyperscan
import planted
import pytest
import workloads
from ahocorasick_rs import BytesAhoCorasick, Implementation
from holdback import Policy, Rule
from measuring import COLD, WARM, Contender, compare, in_turns, note, ratio
from peer_matchers import SYSTEM, WHEEL, Hyperscan, fastest, includes, match_ends
from planted import Value, spans
from system_hyperscan import system_hyperscan
from workloads import DEFAULT, GITLEAKS, MIXED, POLICIES, answers_for

# How many times as fast as the hyperscan wheel. Beside the default policy it has the 24 rules.
AT_LEAST = {DEFAULT: 2, MIXED: 4, GITLEAKS: 1.1}
BULK, EACH = "Policy.scan, bulk", "Policy.scan, each answer"
SEPARATOR = "\n\n"
ROUNDS = 11

# Rules that slow the others down, to try in databases of their own.
APART = {
    ", `phone-us` apart": [["phone-us"]],
    ", `phone-us` and `card` apart": [["phone-us", "card"]],
    ", `phone-us` and `card` each apart": [["phone-us"], ["card"]],
}


@cache
def bulk(rules):
    return planted.joined(answers_for(rules), SEPARATOR)


@cache
def warm_up(rules=DEFAULT):
    values = planted.gitleaks_values if rules == GITLEAKS else planted.default_values
    return SEPARATOR.join(workloads.warm_up_answers(values))


def finds(expected):
    def check(found):
        assert sorted(spans(found)) == sorted(expected.findings) != []

    return check


def scanning(make_policy, seen, whole):
    def prepare():
        policy = make_policy()
        policy.scan(seen)
        return policy, whole.text

    Policy([]).scan(whole.text)  # Python keeps the UTF-8 with the string
    return Contender(Policy.scan, finds(whole), prepare, len(whole.text.encode()))


def ours(rules, state=WARM):
    return scanning(POLICIES[rules], warm_up(rules) if state == WARM else "", bulk(rules))


def byte_ends(whole):
    return [(rule, len(whole.text[:end].encode())) for rule, _, end in whole.findings]


def peer_rules(rules):
    """Hyperscan's patterns by id, and how its row is named after them."""
    if rules == GITLEAKS:
        return workloads.gitleaks_patterns(), ""
    return {rule["id"]: rule["pattern"] for rule in workloads.mixed_rules()}, f", {MIXED}"


def hyperscan_on_bulk(rules, peer):
    patterns, data = peer_rules(rules)[0], bulk(rules).text.encode()
    if rules == GITLEAKS:
        # Most of its patterns take the character after the value.
        ids, takes_more = list(patterns), re.compile(r"\|\$\)$").search
        ends = byte_ends(bulk(rules))
        ends = {(ids.index(rule), end + bool(takes_more(patterns[rule]))) for rule, end in ends}
    else:
        ends = match_ends(tuple(patterns.values()), (data,))
    peer.scan(warm_up().encode())
    return Contender(partial(peer.scan, data), includes(ends), amount=len(data))


@pytest.mark.parametrize("rules", AT_LEAST)
def test_beside_the_wheel(benchmark, rules):
    patterns, named = peer_rules(rules)
    contenders = {
        WARM: ours(rules),
        WHEEL + named: hyperscan_on_bulk(rules, Hyperscan(list(patterns.values()))),
        COLD: ours(rules, COLD),
    }
    seconds = in_turns(benchmark, contenders, rounds=ROUNDS)
    compare(benchmark, BULK, rules, "byte", seconds, at_least=AT_LEAST[rules])


def best_hyperscan(rules, run):
    """The name and databases of the system's build, split in the way that is fastest for `run`."""
    (patterns, named), forms = peer_rules(rules), {}
    splits = {", `generic-api-key` apart": [["generic-api-key"]]} if rules == GITLEAKS else APART
    for name, groups in {"": [], **splits}.items():
        apart = [list(map(list(patterns).index, group)) for group in groups]
        forms[name] = Hyperscan(list(patterns.values()), build=system_hyperscan(), apart=apart)
    name = fastest(forms, run)
    return SYSTEM.format(name) + named, forms[name]


@pytest.mark.parametrize("rules", AT_LEAST)
def test_beside_the_best_hyperscan(benchmark, rules):
    data = warm_up().encode()
    name, peer = best_hyperscan(rules, lambda form: form.scan(data))
    contenders = {WARM: ours(rules), name: hyperscan_on_bulk(rules, peer)}
    compare(benchmark, BULK, rules, "byte", in_turns(benchmark, contenders, rounds=ROUNDS))


def scan_each(policy, texts):
    return [policy.scan(text) for text in texts]


@pytest.mark.parametrize("build", ["wheel", "best"])
@pytest.mark.parametrize("rules", [DEFAULT, MIXED])
def test_each_answer(benchmark, rules, build):
    texts, patterns = [answer.text for answer in answers_for(rules)], workloads.mixed_patterns()
    if build == "wheel":
        name, peer = f"{WHEEL}, {MIXED}", Hyperscan(patterns)
    else:
        name, peer = best_hyperscan(rules, lambda it: it.scan_each(workloads.warm_up_answers()))

    def off_the_wire():
        return (list(map(workloads.unseen, texts)),)

    def prepare():
        policy = POLICIES[rules]()
        scan_each(policy, workloads.warm_up_answers())
        return policy, *off_the_wire()

    def check(found):
        assert [sorted(spans(it)) for it in found] == [
            sorted(a.findings) for a in answers_for(rules)
        ]

    blocks = tuple(map(str.encode, texts))
    size, ends = sum(map(len, blocks)), match_ends(patterns, blocks)
    contenders = {
        WARM: Contender(scan_each, check, prepare, size),
        name: Contender(peer.scan_each, includes(ends), off_the_wire, size),
    }
    target = 2 if (rules, build) == (MIXED, "wheel") else None
    compare(benchmark, EACH, rules, "byte", in_turns(benchmark, contenders), at_least=target)


# Name: (its terms, how many of them are planted).
TERMS = {
    "10,000 names": (workloads.two_word_terms, 5),
    "10,000 names, 100 in the text": (workloads.two_word_terms, 100),
    "10,000 pairs of words": (workloads.word_pairs, 100),
}


@cache
def with_terms(name):
    """The terms that the answers do not have themselves, and a text with some of them planted."""
    make_terms, count = TERMS[name]
    words = re.findall("[a-z]+", " ".join(workloads.clean_answers()).lower())
    said = set(map(" ".join, pairwise(words)))
    terms = [term for term in make_terms() if term.lower() not in said][:10_000]
    values = [Value("term", term.upper(), "- ") for term in terms[:: len(terms) // count][:count]]
    return terms, planted.joined(planted.among(workloads.clean_answers(), values), SEPARATOR)


@pytest.mark.parametrize("build", ["wheel", "best"])
@pytest.mark.parametrize("name", TERMS, ids=["few", "a hundred", "pairs"])
def test_terms(benchmark, name, build):
    """The peers get plain literals, which spares them the word boundaries."""
    terms, whole = with_terms(name)
    data, numbers = whole.text.encode(), {term.upper(): n for n, term in enumerate(terms)}
    values = [numbers[whole.text[start:end]] for _, start, end in whole.findings]
    check = includes({(n, end) for n, (_, end) in zip(values, byte_ends(whole), strict=True)})

    def make_policy():
        return Policy([Rule("term", terms=terms, action="redact")])

    def literals(build):
        peer = Hyperscan(terms, build=build, flags=hyperscan.HS_FLAG_CASELESS, literal=True)
        peer.scan(warm_up().encode())
        return Contender(partial(peer.scan, data), check, amount=len(data))

    contenders = {WARM: scanning(make_policy, warm_up(), whole)}
    if build == "best":
        contenders[SYSTEM.format("")] = literals(system_hyperscan())
    else:
        lowered = [term.lower().encode() for term in terms]
        find = BytesAhoCorasick(lowered, implementation=Implementation.DFA).find_matches_as_indexes

        def aho_corasick():  # it has no caseless mode
            return {(n, end) for n, _, end in find(data.lower(), overlapping=True)}

        contenders[WHEEL] = literals(hyperscan)
        contenders["ahocorasick-rs"] = Contender(aho_corasick, check, amount=len(data))
        contenders[COLD] = scanning(make_policy, "", whole)
    target = 1.2 if build == "wheel" else None
    compare(benchmark, BULK, name, "byte", in_turns(benchmark, contenders), at_least=target)


def test_two_threads(benchmark):
    """By the wall clock, on one text again and again."""
    policy, whole = workloads.default_policy(), bulk(DEFAULT)

    def scan_all(pool):
        return list(pool.map(policy.scan, [whole.text] * 10))

    def check(results):
        for found in results:
            finds(whole)(found)

    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(2) as two:
        scan_all(two)
        contenders = {pool: Contender(partial(scan_all, pool), check) for pool in (one, two)}
        seconds = in_turns(benchmark, contenders, clock=perf_counter)
    lead = ratio(seconds[one], seconds[two])
    note(benchmark, "Two threads, one policy", lead, "× one thread's speed", at_least=1.7)
