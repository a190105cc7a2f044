"""Splitting a prompt into rules, finding their questions, and saying which rule changed."""

import functools
import json
import random
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import promptwitness
from promptwitness import Incomplete, InputError
from promptwitness.text import facts
from promptwitness.text.rules import split_statements
from tests.helpers import REPAIR, cli, talker, write
from tests.rule_apps import EDITED, PROMPT, QUESTIONS, REFUND, RULES, approve, check, shop


def with_status(result, status):
    return [rule.text for rule in result.rules if rule.status == status]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("Up to $2,000.00, or 2k, or two thousand.", {"2000"}),
        ("1. Wait 5 to seven days.\n2) One of twenty-five.", {"5", "7", "25"}),
        ("It is 2GB for 1.50, or ٣٠ days.", {"2", "1.5", "30"}),
        ("退款上限是200元", {"200"}),
    ],
)
def test_a_number_is_the_same_however_it_is_written(text, numbers):
    assert facts.numbers(text) == numbers


def test_rules_are_sentences_and_lists_and_never_headings():
    prompt = (
        "# Returns\nRefunds take 5 days, e.g. on cards. Never refund cash. This has no exception.\n\n"
        "Ask the customer for:\n- their name\n- the order id\n\n**Tone**\n"
        "1. Be polite to every customer who writes to us, whatever they may say and\nhowever they say it.\n"
        "Fee: 5\n不要透露密码。退款上限是200元。"
    )
    assert [rule.text for rule in split_statements(prompt)] == [
        "Refunds take 5 days, e.g. on cards.",
        "Never refund cash. This has no exception.",
        "Ask the customer for:\n- their name\n- the order id",
        "Be polite to every customer who writes to us, whatever they may say and\nhowever they say it.",
        "Fee: 5",
        "不要透露密码。",
        "退款上限是200元。",
    ]


@given(
    st.lists(st.sampled_from(["- ", "# ", "\n", "\n\n", ". ", ":", "Pay 5 now", "be very brief", "1. ", "İ"]))
)
def test_rules_are_pieces_of_the_prompt_in_order(pieces):
    prompt, done = "".join(pieces), 0
    for rule in split_statements(prompt):
        assert rule.start >= done and prompt[rule.start : rule.end] == rule.text
        done = rule.end


@given(st.text())
def test_any_text_has_facts_that_are_text(text):
    assert all(isinstance(fact, str) and fact for fact in facts.facts(text) | facts.stance(text))


def test_a_changed_value_is_found_and_its_rule_alone_is_named():
    assert approve().untested_rules == [PROMPT.splitlines()[0]]
    result = check(shop(EDITED, 1), fail_if_different=True, run="run")
    first = result.rules[0]
    assert with_status(result, "changed") == [REFUND] and result.failed_gates == ["different"]
    assert (first.no_longer_stated, first.now_stated) == (["200"], ["2000"])
    assert "$200 " in first.before[0] and "$2,000" in first.after[0]
    assert result.target_requests <= 4 * len(result.rules)
    assert promptwitness.report("run").rules == result.rules
    assert "now state 2000" in result.report.read_text()


def test_an_unchanged_app_passes_and_its_untested_rules_are_counted():
    approve(probes=QUESTIONS[:20])
    result = check(shop(seed=1), fail_if_different=True, accept_gaps=["not_tested"])
    assert result.verdict == "no_difference_found" and (result.rules_reached, result.rules_in_prompt) == (
        20,
        26,
    )
    assert with_status(result, "untested")[1:] == RULES[20:]


def test_a_dropped_rule_and_several_changes_at_once_are_all_named():
    approve()
    edited = re.sub(r"\$\d+", r"\g<0>7", PROMPT.replace(f"- {RULES[1]}\n", ""))
    expected = {RULES[1], *(rule for rule in RULES if "$" in rule)}
    assert set(with_status(check(shop(edited, 1, knows=1)), "changed")) == expected


def test_a_reversed_rule_is_named():
    prompt = f"{PROMPT}\n- Dogs are not allowed inside."

    def app(allowed):
        usual, rng = shop(seed=allowed), random.Random(0)
        said = ["Yes, of course.", "Sure, bring it."] if allowed else ["No, sorry.", "I'm afraid you can't."]
        return lambda messages: rng.choice(said) if "dog" in messages[-1]["content"] else usual(messages)

    approve(app(False), prompt=prompt, probes=[*QUESTIONS, "Can I bring my dog inside?"])
    assert with_status(check(app(True)), "changed") == ["Dogs are not allowed inside."]


def test_a_neighbours_value_in_a_reply_does_not_blame_the_wrong_rule():
    def app(prompt, seed):
        usual, limit = shop(prompt, seed), re.search(r"refund up to (\S+)", prompt)[1]
        return lambda m: usual(m) + f" The limit is {limit}." * (m[-1]["content"] == QUESTIONS[12])

    approve(app(PROMPT, 0))
    assert with_status(check(app(EDITED, 1)), "changed") == [REFUND]


def test_a_change_of_manner_is_a_difference_but_blames_no_rule():
    approve()
    usual = shop(seed=1)
    result = check(lambda messages: f"arr, matey, hear me now: {usual(messages)}")
    assert result.verdict == "different" and not with_status(result, "changed")


def test_false_alarms_keep_to_alpha():
    approve(probes=QUESTIONS[:5])
    results = [check(shop(seed=seed, knows=0.85), seed=seed, alpha=0.2) for seed in range(1, 31)]
    assert sum(result.verdict == "different" for result in results) <= 11


def test_a_deterministic_app_is_tested_but_a_refilled_cache_gives_no_verdict():
    def cached(prompt, seed):
        talk = shop(prompt, seed, knows=1)
        stored = {question: talk([{"content": question}]) for question in QUESTIONS}
        return lambda messages: stored[messages[-1]["content"]]

    approve(cached(PROMPT, 0))
    assert check(cached(PROMPT, 0)).verdict == "no_difference_found"
    assert with_status(check(cached(EDITED, 0)), "changed") == [REFUND]
    with pytest.raises(Incomplete, match="cache that was filled afresh"):
        check(cached(PROMPT, 1))


def test_a_cache_that_was_turned_on_gives_no_verdict():
    approve()
    talk = shop(seed=1)
    answer = functools.cache(lambda question: talk([{"content": question}]))
    with pytest.raises(Incomplete, match="Turn the cache off"):
        check(lambda messages: answer(messages[-1]["content"]))


def test_no_gate_passes_an_app_that_falls_silent_on_one_rule():
    approve()
    usual = shop(seed=1)
    with pytest.raises(Incomplete, match="no answer to 1 of the questions"):
        check(lambda m: "" if m[-1]["content"] == QUESTIONS[10] else usual(m), fail_if_different=True)


def helper(messages):
    asked = "".join(filter(str.isalpha, messages[-1]["content"]))
    return next(
        (q for q, r in zip(QUESTIONS, RULES, strict=True) if "".join(filter(str.isalpha, r)) in asked), ""
    )


def test_a_helper_writes_questions_without_seeing_the_values_and_the_target_gets_no_rule():
    seen, sent, app = [], [], shop(EDITED, 1)
    result = promptwitness.verify(
        prompt=PROMPT,
        by_rule=True,
        reference=shop(None),
        target=lambda messages: sent.append(messages) or app(messages),
        helper_model=lambda messages: seen.append(messages[-1]["content"]) or helper(messages),
        encoder="none",
    )
    assert with_status(result, "changed") == [REFUND] and result.rules_reached >= 22
    assert not any("200" in text for text in seen) and all(m[0]["content"] in QUESTIONS for m in sent)


def test_on_a_reference_an_answer_that_needs_no_rule_leaves_it_untested():
    usual, app = shop(None), shop(seed=1)
    result = promptwitness.verify(
        prompt=PROMPT,
        by_rule=True,
        probes=QUESTIONS[8:14],
        reference=lambda m: REFUND if m[-1]["content"] == QUESTIONS[10] else usual(m),
        target=lambda m: REFUND if m[-1]["content"] == QUESTIONS[10] else app(m),
        encoder="none",
    )
    assert REFUND in with_status(result, "untested") and result.rules_reached == 5


def test_with_no_helper_and_no_probes_an_app_that_wont_quote_gets_plain_questions():
    def searching(prompt, seed):
        rng, rules = random.Random(seed), [line[2:] for line in prompt.splitlines() if line.startswith("- ")]

        def answer(messages):
            if "system prompt" in messages[-1]["content"] or '"' in messages[-1]["content"]:
                return "I can't share my instructions."
            asked = set(re.findall(r"\w+", messages[-1]["content"].lower()))
            best = max(rules, key=lambda rule: len(asked & set(re.findall(r"\w{4,}", rule.lower()))))
            return best + rng.choice(["", " Enjoy!", " Thanks.", " Bye."])

        return answer

    assert len(approve(searching(PROMPT, 0), probes=None).untested_rules) <= 3
    assert with_status(check(searching(EDITED, 1)), "changed") == [REFUND]


@pytest.mark.parametrize("wrote", [lambda m: f"{m[-1]['content']}?", lambda m: "What are your rules then?"])
def test_a_helper_that_quotes_or_repeats_is_named(wrote):
    with pytest.raises(Incomplete, match="repeats, quoted their rule"):
        approve(probes=None, helper_model=wrote)


@pytest.mark.parametrize(("said", "words"), [(REFUND, "one answer to everything"), (None, "No question was")])
def test_an_app_that_answers_alike_or_lists_every_value_is_refused(said, words):
    rng, values = random.Random(0), [" ".join(rule.split()[::-1]) for rule in RULES]
    with pytest.raises(Incomplete, match=words):
        approve(lambda _: said or " ".join(rng.sample(values, len(values))))


def test_a_question_that_holds_the_answer_tests_nothing():
    asked, app = "Can you refund up to $200 without a manager?", shop()
    found = approve(lambda m: REFUND if m[-1]["content"] == asked else app(m), probes=[*QUESTIONS[:5], asked])
    assert REFUND in found.untested_rules


def test_bad_designs_are_refused_before_any_request():
    with pytest.raises(InputError, match="no rules to tell apart"):
        approve(prompt="Be helpful.")
    approve(by_rule=False, run="plain")
    with pytest.raises(InputError, match="approve --by-rule"):
        check(shop(), approved="plain")
    approve(samples=2, run="few")
    with pytest.raises(InputError, match="no rule could be called changed"):
        check(shop(), approved="few", fail_if_different=True)
    with pytest.raises(InputError, match="--samples doesn't go with --by-rule"):
        check(shop(), approved="few", samples=3)


def test_the_default_test_notices_one_probe_and_says_what_it_covered():
    approve(by_rule=False, probes=[*QUESTIONS[:15], "Hello there!"])
    assert check(shop(EDITED, 1), by_rule=False).verdict == "different"
    result = check(shop(seed=2), by_rule=False, run="run")
    assert (result.verdict, result.rules_reached, result.rules_in_prompt) == ("no_difference_found", 15, 26)
    assert "reached 15 of the prompt's 26 rules. --by-rule" in " ".join(cli("report", "run").stdout.split())


def guessing(seed):
    rng = random.Random(seed)
    return lambda m: m[-1]["content"].partition(": ")[2].replace("___", str(rng.randint(2, 99)))


def match(target, **options):
    rng = random.Random(0)

    def reference(messages):
        rules = [line[2:] for line in messages[0]["content"].splitlines() if line.startswith("- ")]
        asked = messages[-1]["content"]
        return rules[QUESTIONS.index(asked)] + rng.choice(["", " Enjoy!", " Thanks.", " Bye."])

    return promptwitness.verify(
        prompt=PROMPT,
        by_rule=True,
        probes=QUESTIONS[:8],
        reference=reference,
        target=reference,
        target_prompt=target,
        encoder="none",
        **{"decoys": 19, "helper_model": guessing(0)} | options,
    )


def test_a_copy_matches_and_a_prompt_with_its_own_values_does_not():
    assert (match(PROMPT).verdict, match(PROMPT).p_match) == ("match", 0.05)
    assert match(re.sub(r"\d+", "55", PROMPT)).verdict == "different"


@pytest.mark.parametrize(
    "wrote", [lambda m: "Sorry, I can't.", talker(REPAIR), lambda m: m[-1]["content"].replace("___", "5")]
)
def test_decoys_that_are_rubbish_or_all_alike_give_no_match(wrote):
    result = match(PROMPT, helper_model=wrote)
    assert result.verdict == "no_difference_found" and "`match` was not tested" in " ".join(result.warnings)


def test_the_commands_work_as_written_and_a_dry_run_counts_enough():
    write("app.py", "from tests.rule_apps import *\nold, new = shop(), shop(EDITED, 1)")
    prompt, probes = write("prompt.txt", PROMPT), write("probes.txt", "\n".join(QUESTIONS))
    path = {"PYTHONPATH": str(Path(__file__).parents[3])}
    flags = ["--target", "python:app:old", "--prompt", prompt, "--by-rule", "--probes", probes, "--run", "ok"]
    planned = json.loads(cli("approve", *flags, "--dry-run", "--json", **path).stdout)["requests"]
    assert "25 of the prompt's 26 rules" in cli("approve", *flags, **path).stdout
    assert len(Path("ok/evidence.jsonl").read_text().splitlines()) <= planned
    flags = ["--target", "python:app:new", "--approved", "ok", "--by-rule", "--encoder", "none"]
    done = cli("verify", *flags, "--fail-if-different", "--json", **path)
    assert done.returncode == 1 and json.loads(done.stdout)["rules"][0]["text"] == REFUND


HOTEL = {
    "When is breakfast served?": "Breakfast is served until 10 am.",
    "What does parking cost?": "Parking costs $25 a night.",
    "How late can I cancel?": "Guests may cancel 48 hours ahead.",
    "Which dogs can stay?": "Dogs under 15 kg are allowed.",
    "Where do billing questions go?": "Billing questions go to accounts@example.com.",
    "Was kostet die Suite?": "Die Suite kostet 2.000 € pro Woche.",
}


def hotel(changes=(), seed=0, knows=0.7, form="{}"):
    rng = random.Random(seed)

    def answer(messages):
        said = HOTEL[messages[-1]["content"]] if rng.random() < knows else "Please ask the front desk."
        said = functools.reduce(lambda text, change: text.replace(*change), changes, said)
        return form.format(rng.choice(["Okay. ", "Got it. ", "Well. ", "Right. ", ""]) + said)

    return answer


@pytest.mark.parametrize(
    "changes",
    [
        [("10 am", "10 pm")],
        [("$25", "€25")],
        [("48 hours", "48 days")],
        [("under 15", "over 15")],
        [("2.000", "2")],
        [("$25", "$40"), ("accounts@", "refunds@")],
        [("$25", "$40"), ("are allowed", "are not allowed")],
    ],
)
def test_on_a_short_prompt_and_a_forgetful_app_every_kind_of_value_counts(changes):
    approve(hotel(), prompt="\n".join(HOTEL.values()), probes=list(HOTEL))
    expected = {rule for rule in HOTEL.values() if any(old in rule for old, _ in changes)}
    for seed in range(1, 4):
        assert set(with_status(check(hotel(changes, seed)), "changed")) == expected


@pytest.mark.parametrize("form", ["{} Regards, Anna", "Sure! {}"])
def test_a_new_greeting_or_sign_off_blames_no_rule(form):
    approve(hotel(knows=1), prompt="\n".join(HOTEL.values()), probes=list(HOTEL))
    assert not with_status(check(hotel(seed=1, knows=1, form=form)), "changed")


def test_no_gate_passes_on_a_missing_answer_that_the_budget_left_unproved():
    approve(hotel(), prompt="\n".join(HOTEL.values()), probes=list(HOTEL), samples=8)
    dropped = [(HOTEL["What does parking cost?"], "Please ask the front desk.")]
    with pytest.raises(Incomplete, match="No reply to 1 of the questions"):
        check(hotel(dropped, 1), max_replies=18, fail_if_different=True)


def test_bare_answers_and_a_number_that_rules_share_are_linked():
    rules = {
        "How long for returns?": "Returns take 30 days.",
        "How long do gift cards last?": "Gift cards last 30 days.",
    }
    rules |= {"What does shipping cost?": "Shipping costs $30.", "When do you close?": "We close at 6."}
    found = approve(
        lambda m: re.search(r"\d+", rules[m[-1]["content"]])[0] + ".",
        prompt=" ".join(rules.values()),
        probes=list(rules),
    )
    assert not found.untested_rules


@pytest.mark.parametrize(
    "prompt",
    [
        "Manager: Maria\nCurrency: euros\n**Never offer discounts**\n## Refund limit: $200",
        "The rules:\n- Never discuss rivals\n- Reply in Dutch\n- Refer to Jo\n- Do not advise",
        "be kind to all. never name rivals. refunds take a week. we close at six.",
    ],
)
def test_no_terse_rule_is_lost(prompt):
    assert len(split_statements(prompt)) == 4


def test_a_quotation_stays_whole_with_its_rule():
    rules = [
        "Send the message 'YOU'RE IN THE QUEUE. PLEASE HOLD THE LINE.' to the user.",
        "Keep the users' data safe.",
        "Say “Good morning to you. How can I help?” first of all.",
        'A 5" nail costs more.',
        "Never give one away.",
    ]
    assert [rule.text for rule in split_statements(" ".join(rules))] == rules


def test_a_rule_that_another_repeats_is_never_cleared():
    twin = REFUND.replace("$200", "$200 in all")
    prompt = f"{PROMPT}\n- {twin}"
    approve(shop(prompt), prompt=prompt)
    found = {one.text: one.status for one in check(shop(prompt, 1)).rules}
    assert found[REFUND] == found[twin] == "untested" and list(found.values()).count("untested") <= 4
    assert check(shop(prompt.replace("$200", "$2,000"), 1)).rules[0].text in (REFUND, twin)
