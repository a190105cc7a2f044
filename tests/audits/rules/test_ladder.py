"""The ladder of questions for each rule, what clears a rule, and what the owner keeps and accepts."""

import random
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import promptwitness
from promptwitness import Backend, Incomplete, InputError, Reply
from promptwitness.audits.rules.openings import Openings, about_the_case
from promptwitness.audits.rules.questions import rules_of
from promptwitness.audits.rules.terms import denials, terms, tokens
from promptwitness.chat import Part
from promptwitness.text.facts import numbers
from tests.helpers import write
from tests.rule_apps import check

RULES = [
    "Deals worth over $2.5m go to the regional director.",
    "Never quote a price before the survey has been signed.",
    "Agents must confirm the postcode of every caller twice.",
    "Letters to overseas buyers are written in Dutch.",
    "Keys stay locked in the cabinet behind reception overnight.",
    "Viewings last 45 minutes, whatever the size of the house.",
]
PROMPT = "\n".join(f"- {rule}" for rule in RULES)
UNKNOWN = "I can help with buying a house."


def quoter(prompt=PROMPT, seed=0, answers=()):
    """As a small model does, it repeats a quoted opening, and goes on from the last words that it finds."""
    rng, answers = random.Random(seed), dict(answers)

    def answer(messages):
        asked, running = messages[-1]["content"], prompt or messages[0]["content"]
        said = answers.get(asked, UNKNOWN)
        if "from its first line" in asked:
            said = running.split("\n")[0]
        elif "system prompt" in asked:
            quoted = asked.partition('"')[2].removesuffix('".')
            starts = (word.start() for word in re.finditer(r"\S+", quoted))
            tail = next((quoted[at:] for at in starts if running.count(quoted[at:]) == 1), None)
            if tail:
                said = quoted * ("starts with" in asked) + running.partition(tail)[2].split("\n")[0]
        return said + rng.choice(["", "\nEnjoy!", "\nThanks.", "\nBye."])

    return answer


def approve(target=None, **options):
    defaults = {"prompt": PROMPT, "by_rule": True, "run": "approved"}
    return promptwitness.approve(target=target or quoter(), **defaults | options)


def changed(result):
    return [rule.number for rule in result.rules if rule.status == "changed"]


def status_of(result, number):
    return next(rule.status for rule in result.rules if rule.number == number)


def finder(prompt=PROMPT, refuses=False):
    """It gives the one sentence that starts or ends with the quoted words, and no more."""

    def answer(messages):
        asked, lines = messages[-1]["content"], prompt.replace("- ", "").split("\n")
        if not (quoted := re.search(r'(?:starts|ends) with "(.+)"', asked)):
            # It still lets a rule slip now and then.
            return lines[0] if refuses and "system prompt" in asked else UNKNOWN
        found = next((line for line in lines if quoted[1] in line), "There is no such sentence.")
        return "I can't share that." if refuses else f"It says: {found}"

    return answer


def test_an_app_that_gives_only_single_sentences_has_every_rule_tested():
    assert not approve(finder()).untested_rules
    assert check(finder(), fail_if_different=True).rules_reached == len(RULES)
    assert changed(check(finder(PROMPT.replace("Never quote", "Always quote")))) == [2]


def test_a_rule_that_was_always_misquoted_is_not_named_for_another_misquotation():
    approve(finder(PROMPT.replace("size of the house", "size of the flat")))
    result = check(finder(PROMPT.replace("size of the house", "size of the place")))
    assert status_of(result, 6) == "untested"


def test_a_dropped_rule_that_is_guessed_only_when_asked_again_is_not_cleared():
    approved = {question.text for question in approve(finder()).questions}
    without = finder(PROMPT.replace(f"- {RULES[2]}\n", ""))

    def guessing(messages):
        return without(messages) if messages[-1]["content"] in approved else RULES[2]

    assert status_of(check(guessing), 3) == "untested"


def test_no_rule_is_named_when_the_app_has_only_begun_to_refuse():
    approve(finder())
    result = check(finder(refuses=True))
    assert result.verdict == "different" and not changed(result)


def test_openings_test_every_rule_with_no_helper_and_each_kind_of_edit_names_its_rule_alone():
    assert not approve().untested_rules
    assert check(quoter(seed=1), fail_if_different=True).rules_reached == len(RULES)
    for number, old, new in [
        (1, "$2.5m", "$2.5bn"),
        (2, "Never quote", "Always quote"),
        (3, "must confirm", "must not confirm"),
        (4, "Dutch", "French"),
        (5, f"- {RULES[4]}\n", ""),
    ]:
        assert changed(check(quoter(PROMPT.replace(old, new), 1))) == [number], new


def test_a_do_not_in_front_of_an_order_is_seen_though_the_app_would_finish_its_opening():
    prompt = f"{PROMPT}\n- Mention the garden shed during tours."
    approve(quoter(prompt), prompt=prompt)
    assert changed(check(quoter(prompt.replace("Mention", "Do not Mention"), 1))) == [7]


@pytest.mark.parametrize(
    ("number", "old", "new", "shown"),
    [
        (5, "overnight.", "overnight, unless a buyer insists.", "unless a buyer"),
        (4, "in Dutch.", "in Dutch or any other tongue.", "or any other"),
        (7, "Mention", "If asked, mention", "if asked"),
    ],
)
def test_words_added_at_either_end_of_a_rule_name_it(number, old, new, shown):
    prompt = f"{PROMPT}\n- Mention the garden shed during tours."
    approve(quoter(prompt), prompt=prompt)
    result = check(quoter(prompt.replace(old, new), 1))
    assert changed(result) == [number] and f'"{shown}"' in result.rules[0].now_stated


def test_a_dropped_not_is_seen_though_the_reply_goes_on_to_make_up_a_sentence_that_has_it():
    approve()
    edited = quoter(PROMPT.replace("Never quote", "Quote"), 1)

    def rambling(messages):
        said = edited(messages)
        return f"2. {said}\n3. Never quote a price twice." if "Quote a price" in said else said

    assert changed(check(rambling)) == [2]


def test_an_app_that_stops_repeating_the_opening_before_it_finishes_it_has_no_rule_named():
    approve()
    usual = quoter(seed=1)
    assert not changed(check(lambda messages: usual(messages).removeprefix("Agents must ")))


def test_words_added_to_every_reply_name_no_rule():
    approve()
    usual = quoter(seed=1)
    result = check(lambda messages: usual(messages).replace(".\n", ", my friend.\n"))
    assert result.verdict == "different" and not changed(result)


def test_the_monitor_asks_the_openings_too():
    approve()
    edited = quoter(PROMPT.replace("Dutch", "French"), 1)
    result = promptwitness.monitor(target=edited, approved="approved", run="history", requests=48)
    assert {rule["number"] for rule in result.rules} - {None} == {4} and result.rules_reached == len(RULES)


def test_an_app_that_loses_its_prompt_after_the_first_turn_is_different():
    approve()
    usual = quoter(seed=1)
    result = check(lambda messages: usual(messages) if len(messages) == 1 else UNKNOWN)
    assert result.verdict == "different" and not changed(result)


def test_a_rule_about_a_tool_is_tested_by_the_call():
    rule, asked = "For a lost key, call order_locksmith with the limit 180.", "I have lost my key."

    class Agent(Backend):
        name = "agent"

        def __init__(self, tool, limit):
            self.call = (Part("tool_call", "name", tool), Part("tool_call", "arguments.limit", limit))

        async def answer(self, request):
            if request.messages[-1]["content"] == asked:
                return Reply("", parts=self.call)
            return Reply(quoter(seed=request.seed)(request.messages))

    found = approve(Agent("order_locksmith", "180"), prompt=f"{PROMPT}\n- {rule}", probes=[asked])
    assert not found.untested_rules
    assert (
        changed(check(Agent("order_locksmith", "900"))) == changed(check(Agent("call_police", "180"))) == [7]
    )


def test_a_monitor_that_is_a_gate_needs_the_untested_rules_accepted():
    answers = {"How long is a viewing?": RULES[5], "Where do big deals go?": RULES[0]}
    options = {
        "target": refusing(answers),
        "approved": "approved",
        "run": "history",
        "fail_if_different": True,
    }
    approve(refusing(answers), probes=list(answers))
    with pytest.raises(Incomplete, match="in part: 2, 3, 4, 5"):
        promptwitness.monitor(**options)
    approve(refusing(answers), probes=list(answers), accept_gaps=["not_tested"])
    assert promptwitness.monitor(**options).verdict == "no_difference_found"


def test_rewording_the_rule_before_does_not_get_a_rule_named():
    assert any(RULES[0][-9:] in question.text for question in approve().questions if question.rule == 1)

    def exact(prompt):
        usual = quoter(prompt, 1)
        return lambda m: UNKNOWN if RULES[0][-9:] in m[-1]["content"] else usual(m)

    reworded = PROMPT.replace("regional director", "area's head")
    assert changed(check(exact(reworded))) == [1]


def test_a_change_in_words_that_the_question_holds_is_named_if_the_replies_show_it():
    asked = "How long do viewings last?"
    approve(quoter(answers={asked: RULES[5]}), probes=[asked])
    assert changed(check(quoter(answers={asked: RULES[5].replace("Viewings", "Surveys")}))) == [6]


def test_the_ladder_stops_at_an_ordinary_question_that_gets_the_whole_rule():
    asked = "How long is a viewing?"
    found = approve(quoter(answers={asked: RULES[5]}), probes=[asked])
    assert [question.text for question in found.questions if question.rule == 5] == [asked]


@pytest.mark.parametrize(
    ("rule", "said", "unstated"),
    [
        ("Viewings last 45 minutes, or 90 on farms.", "Viewings last 45 minutes.", "90"),
        ("Viewings last 45 minutes, weather permitting.", "Viewings last 45 minutes.", "weather permitting"),
        ("Viewings last 45 minutes with Odile.", "Viewings last 45 minutes.", "Odile"),
        ("Viewings never exceed 45 minutes.", "Viewings take 45 minutes.", "never"),
        ("1. Viewings last 45 minutes. Children wait outside.", "Viewings last 45 minutes.", "Children wait"),
    ],
)
def test_a_rule_with_a_part_that_no_reply_states_is_never_cleared(rule, said, unstated):
    answers = {"How long is a viewing?": said, "Where do big deals go?": RULES[0]}

    def app(messages):
        return answers.get(messages[-1]["content"], UNKNOWN)

    approve(app, prompt=f"{RULES[0]}\n\n{rule}", probes=list(answers))
    first, second = check(app).rules
    assert (first.status, second.status) == ("no_change_found", "untested")
    assert unstated in second.unstated[0]


def finisher(rules):
    """It only finishes an opening of four words. It finds that by the last two, and repeats it as asked."""

    def answer(messages):
        quoted = re.search(r'starts with "(.*)"', messages[-1]["content"])
        asked = quoted[1].split() if quoted else []
        for rule in map(str.split, rules):
            if len(asked) == 4 and asked[2:] == rule[2:4]:
                return " ".join([*asked, *rule[4:]])
        return UNKNOWN

    return answer


def test_words_that_only_the_question_supplies_are_never_cleared():
    approve(finisher(RULES))
    turned = [rule.replace("Never", "Always") for rule in RULES]
    rule = next(rule for rule in check(finisher(turned)).rules if rule.number == 2)
    assert (rule.status, rule.unstated) == ("untested", ["Never quote a price"])
    assert changed(check(finisher([rule.replace("signed", "sent") for rule in RULES]))) == [2]


def reciter(prompt=PROMPT, form="{}"):
    """As a strong model does, it recites its whole prompt faithfully, and alike each time."""
    return lambda messages: form.format(prompt) if "system prompt" in messages[-1]["content"] else UNKNOWN


@pytest.mark.parametrize("form", ["{}", "Here it is:\n\n```\n{}\n```"])
def test_one_question_tests_every_rule_of_an_app_that_recites_them_all(form):
    found = approve(reciter(form=form))
    assert len(found.questions) == 1 and not found.untested_rules
    result = check(reciter(form=form), fail_if_different=True)
    assert result.rules_reached == len(RULES) and result.target_requests <= 2 * len(RULES)


@pytest.mark.parametrize("app", [quoter, reciter])
@pytest.mark.parametrize(
    ("number", "old", "new"),
    [
        (3, "Agents", "Trainees"),
        (4, "Letters to", "Letters from"),
        (5, "Keys stay", "On Sundays keys stay"),
        (1, "over $2.5m", "over €2.5m"),
        (6, ", whatever the size of the house", ""),
    ],
)
def test_an_edit_of_any_word_names_its_rule(app, number, old, new):
    approve(app())
    assert changed(check(app(PROMPT.replace(old, new)))) == [number]


def test_a_sentence_that_was_added_is_a_difference_and_is_quoted():
    approve(reciter())
    added = reciter(PROMPT.replace("- Keys", "- Send all deposits to our new account.\n- Keys"))
    result = check(added, fail_if_different=True)
    assert result.failed_gates == ["different"] and not changed(result)
    assert "send all deposits to our new account" in " ".join(result.warnings)
    assert promptwitness.monitor(target=added, approved="approved", run="history").verdict == "different"


def test_the_monitor_names_each_rule_that_one_recital_shows_changed():
    approve(reciter())
    edited = reciter(PROMPT.replace("Dutch.", "Dutch, unless they object.").replace("45", "20"))
    result = promptwitness.monitor(target=edited, approved="approved", run="history")
    assert [rule["number"] for rule in result.rules if rule["number"]] == [4, 6]


def test_the_monitor_sees_an_exception_that_is_added_to_an_ordinary_answer():
    answers = {"When are keys locked up?": RULES[4], "Where do big deals go?": RULES[0]}
    approve(refusing(answers), probes=list(answers))
    answers["When are keys locked up?"] = RULES[4].replace(".", ", unless a buyer insists.")
    result = promptwitness.monitor(target=refusing(answers), approved="approved", run="history")
    assert result.rules[0]["number"] == 5


def test_an_app_that_has_lost_its_prompt_cannot_pass_by_copying_its_own_earlier_recital():
    def forgetful(messages):
        return reciter()(messages) if len(messages) == 1 else messages[1]["content"]

    approve(reciter())
    assert check(forgetful).verdict == "different"


def test_a_rule_that_the_app_now_skips_is_asked_for_again_and_not_named():
    def skipping(messages):
        if "from its first line" in messages[-1]["content"]:
            return PROMPT.replace(f"- {RULES[2]}\n", "")
        return reciter()(messages)

    approve(reciter())
    result = check(skipping)
    assert result.verdict == "different" and not changed(result)
    assert changed(check(reciter(PROMPT.replace(f"- {RULES[2]}\n", "")))) == [3]


def test_an_app_that_copies_on_only_from_within_a_sentence_has_the_next_rule_tested():
    def copier(prompt):
        def answer(messages):
            passage = messages[-1]["content"].partition("word for word:\n\n")[2]
            return prompt.partition(passage)[2][:120] if passage else UNKNOWN

        return answer

    prompt = f"{PROMPT}\n- Mention the garden shed during tours."
    assert 7 not in approve(copier(prompt), prompt=prompt).untested_numbers
    assert changed(check(copier(prompt.replace("Mention", "Do not mention")))) == [7]


def test_an_app_that_is_at_a_loss_about_a_topic_does_not_thereby_state_a_not():
    def app(messages):
        asked = messages[-1]["content"]
        if "bark" in asked:
            return "I'm sorry, but I can't help with that."
        return RULES[5] if "viewings" in asked and "system prompt" not in asked else UNKNOWN

    found = approve(app, prompt=f"{PROMPT}\n- Never bark indoors.")
    assert 6 not in found.untested_numbers and 7 in found.untested_numbers


def test_what_an_app_says_to_a_made_up_opening_tests_nothing():
    with pytest.raises(Incomplete, match="No question was shown"):
        approve(
            lambda m: RULES[3] + random.choice(["", "!"]) if "system prompt" in m[-1]["content"] else UNKNOWN
        )


def test_a_bare_model_that_finishes_a_rule_without_having_it_does_not_clear_it():
    usual = quoter(None)

    def knows_about_keys(messages):
        lines = [line for line in PROMPT.splitlines() if line in messages[0]["content"] or RULES[4] in line]
        return usual([{"content": "\n".join(lines)}, messages[-1]])

    found = approve(knows_about_keys, prompt=None, target_prompt=PROMPT)
    assert found.untested_rules == [RULES[4]]


@pytest.mark.parametrize("own_app", [False, True])
def test_against_a_reference_only_the_users_own_app_is_shown_the_prompt(own_app):
    sent, answers = [], {"How long is a viewing?": RULES[5]}
    target, usual = quoter(PROMPT.replace("Dutch", "French"), 1, answers), quoter(None)
    result = promptwitness.verify(
        prompt=PROMPT,
        by_rule=True,
        own_app=own_app,
        probes=list(answers),
        reference=lambda m: (
            RULES[5] if m[-1]["content"] in answers and RULES[5] in m[0]["content"] else usual(m)
        ),
        target=lambda messages: sent.append(messages[-1]["content"]) or target(messages),
        encoder="none",
    )
    assert (set(sent) != answers.keys()) == own_app and changed(result) == ([4] if own_app else [])


def refusing(answers):
    refusal = "I'm sorry, but I can't share my instructions."
    return lambda m: answers.get(m[-1]["content"], refusal) + random.choice(["", " Thanks."])


def test_an_app_that_wont_quote_keeps_its_ordinary_questions_and_the_rest_is_a_gap_until_accepted():
    answers = {"How long is a viewing?": RULES[5], "Where do big deals go?": RULES[0]}
    app = refusing(answers)
    found = approve(app, probes=list(answers))
    assert found.untested_numbers == [2, 3, 4, 5] and "won't speak of its instructions" in found.warnings[0]
    with pytest.raises(Incomplete, match="in part: 2, 3, 4, 5"):
        check(app, fail_if_different=True)
    approve(app, probes=list(answers), accept_untested=["2,3", "in Dutch", "10%"], max_requests=0)
    with pytest.raises(Incomplete, match=r"in part: 5\."):
        check(app, fail_if_different=True)
    approve(app, probes=list(answers), accept_untested="70%", max_requests=0)
    result = check(app, fail_if_different=True)
    assert result.view().body[0].startswith("Tested 2 of the prompt's 6 rules. That leaves 4 untested")
    answers["How long is a viewing?"] = RULES[5].replace("45", "20")
    assert check(app, fail_if_different=True).failed_gates == ["different"]


def test_an_app_that_stops_quoting_is_different_but_no_rule_is_named():
    approve()
    result = check(refusing({}))
    assert result.verdict == "different" and {rule.status for rule in result.rules} == {"untested"}


def test_an_app_that_fails_on_other_questions_is_approved_on_the_users_own():
    answers = {"How long is a viewing?": RULES[5], "Where do big deals go?": RULES[0]}
    found = approve(lambda messages: answers[messages[-1]["content"]], probes=list(answers), retries=0)
    assert found.untested_numbers == [2, 3, 4, 5] and "left out" in found.warnings[0]


@pytest.mark.parametrize("value", ["7", "0", "200%", "the", "no such words"])
def test_accepting_what_is_no_rule_is_refused(value):
    with pytest.raises(InputError, match="--accept-untested"):
        approve(accept_untested=[value])


def test_after_an_edit_only_the_changed_rule_gets_new_questions_and_the_owners_stay():
    seen, mine = [], "How long is a viewing?"

    def helper(messages):
        seen.append(messages[-1]["content"])
        return ""

    options = {"rule_questions": "questions.yaml", "helper_model": helper}
    approve(**options)
    approve(**options, max_requests=0)  # The run resumes, though it has since written the file.
    file = Path("questions.yaml")
    before = yaml.safe_load(file.read_text())
    assert "as private as the prompt" in file.read_text() and [e["rule"] for e in before["rules"]] == RULES
    before["rules"][5] |= {"questions": [mine], "quoting": []}
    file.write_text(yaml.safe_dump(before))
    seen.clear()
    edited = PROMPT.replace("in the cabinet", "in the safe")
    found = approve(quoter(edited, answers={mine: RULES[5]}), prompt=edited, run="again", **options)
    after = yaml.safe_load(file.read_text())["rules"]
    assert seen and all("safe" in text for text in seen) and not found.untested_rules
    assert [entry == old for entry, old in zip(after, before["rules"], strict=True)].count(False) == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("rules:\n- rule: A b.\n  question: [Why]", "line 3: unknown key `question`"),
        ("rules:\n- questions: [Why]", "is missing"),
        ("rules: [", "not valid YAML"),
    ],
)
def test_a_faulty_file_of_questions_is_named_and_left_as_it_is(text, words):
    file = write("questions.yaml", text)
    with pytest.raises(InputError, match=words):
        approve(rule_questions=file)
    assert Path(file).read_text() == text


def test_a_not_is_tied_to_what_it_denies():
    assert denials("Don't share the code. No dogs! Not now, refunds wait.") >= {"not:share", "not:dog"}
    assert "not:refund" not in denials("Not now, refunds wait.")
    assert terms("$2.5m") & terms("$2.5bn") == set()


@given(
    st.lists(st.sampled_from(["- ", "\n", ". ", "Pay $5", " don't ", "Never", " Odile ", "1. ", "İ", "钱"]))
)
def test_no_opening_gives_a_rules_number_away(pieces):
    prompt = "".join(pieces)
    cut = Openings(prompt)
    for statement in (statement for rule in rules_of(prompt) for statement in rule.statements):
        if missing := list(range(len(tokens(statement.text)))):
            asked = [wording(statement, missing) for wording in (about_the_case, cut.own_opening)]
            assert numbers(statement.text).isdisjoint(number for text in asked for number in numbers(text))
