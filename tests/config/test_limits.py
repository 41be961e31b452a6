import pytest

OWNERS = """\
limits:
  turns_per_owner_per_month: 300
  owners:
    - {id: "@ann:example.org", tokens_per_owner_per_month: 5000000000}
    - {id: "*:example.org", turns_per_owner_per_day: 7}
"""


def test_an_owner_gets_the_first_entry_that_names_them_and_else_the_general_limits(load):
    limits = load(OWNERS).limits
    ann, ben, other = map(limits.of, ("@ann:example.org", "@ben:example.org", "@cy:example.net"))
    assert [each.turns_per_owner_per_day for each in (ann, ben, other)] == [500, 7, 500]
    assert (ann.monthly, ben.monthly) == ({"turns": 300, "tokens": 5 * 10**9}, {"turns": 300})


def test_variables_set_a_budget_and_an_owners_limits(load):
    config = load(
        "backends:\n  neko: {template: Cat}\n",
        DAILIAO_BACKENDS__NEKO__BUDGET__TURNS="9",
        DAILIAO_LIMITS__OWNERS='[{id: "@ann:example.org", turns_per_owner_per_month: 3}]',
    )
    assert config.backends["neko"].budget.monthly == {"turns": 9}
    assert config.limits.of("@ann:example.org").monthly == {"turns": 3}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (
            "backends:\n  neko: {template: Cat, budget: {tokens: 9}}\n",
            "line 6: backends.neko.budget has `tokens`, which N.E.K.O never reports",
        ),
        (
            "backends:\n  pouchy: {budget: {turn: 9}}\n",
            "Did you mean backends.pouchy.budget.turns?",
        ),
        (OWNERS.replace('"*:example.org"', "ben"), "line 9: limits.owners.id names nobody"),
        (OWNERS.replace(": 7", ": 0"), "limits.owners.turns_per_owner_per_day is too small"),
    ],
)
def test_a_limit_that_cannot_work_is_a_mistake(refusal, text, complaint):
    assert complaint in refusal(text)
