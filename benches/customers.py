"""A made-up customer list of any length, in which every value is distinct."""

import csv
import random
import re
from functools import cache

from shared_data import answers

COLUMNS = ("account", "name", "email")
DOMAINS = ("gmail.com", "outlook.com", "yahoo.co.uk", "web.de", "acme.io")
WORDS_THAT_ARE_NAMES = ("will", "may", "mark", "bill", "grace", "max", "an", "art", "page", "rose")
FIRST_NAMES, LAST_NAMES = 5_000, 50_000
STRIDE = 556_230_589_879  # coprime to the counts of names and of accounts, so none comes twice


@cache
def names():
    """(first names, last names). Prose has a tenth of its words among the first, and no last."""
    rng, words = random.Random(0), set(re.findall("[a-z]+", " ".join(answers()).lower()))

    def made_up(count):
        found = set()
        while len(found) < count:
            syllables = (
                rng.choice("bcdfghjklmnprstvwz") + rng.choice("aeiou") + rng.choice(["", *"lnrs"])
                for _ in range(rng.randint(2, 3))
            )
            if (name := "".join(syllables)) not in words:
                found.add(name)
        return sorted(found)

    real = sorted({*sorted(word for word in words if len(word) > 2)[::10], *WORDS_THAT_ARE_NAMES})
    return real + made_up(FIRST_NAMES - len(real)), made_up(LAST_NAMES)


def row(number):
    firsts, lasts = names()
    spread = number * STRIDE
    first, last = firsts[spread % FIRST_NAMES], lasts[spread // FIRST_NAMES % LAST_NAMES]
    return (
        str(10**11 + spread % (9 * 10**11)),
        f"{first} {last}".title(),
        f"{first}.{last}@{DOMAINS[number % len(DOMAINS)]}",
    )


def rows_for(values):
    """How many rows hold at least so many values."""
    return -(-values // len(COLUMNS))


def write_csv(path, rows):
    """With a column that is not protected, as an export has."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*COLUMNS, "plan"])
        writer.writerows((*row(number), "Standard, monthly") for number in range(rows))


def mention(number):
    """A sentence with a row's values, spelled otherwise than in the list."""
    account, name, email = row(number)
    grouped = " ".join(re.findall("....", account))
    return sentence(grouped, name.upper().replace(" ", "\n"), email)


def sentence(account, name, email):
    return f"\nAccount {account} belongs to {name}, who is at {email} today.\n"
