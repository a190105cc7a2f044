"""Running `rag`. A check that is done is kept, and one that was cut off plants its records again."""

import contextlib
import functools
import logging
import random
import secrets
from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np
from pydantic import TypeAdapter

from promptwitness.audits.rag import deletion, extraction, isolation, membership
from promptwitness.audits.rag.asking import Asker, NoVerdict
from promptwitness.audits.rag.corpus import Corpus
from promptwitness.audits.rag.design import CHECKS, RagSettings, designed
from promptwitness.audits.rag.options import RagOptions
from promptwitness.audits.rag.records import invented
from promptwitness.audits.rag.result import (
    DELETION,
    EXTRACTION,
    ISOLATION,
    Cleaned,
    StoreAudit,
    StoreCheck,
    Verdict,
)
from promptwitness.chat import GREETING
from promptwitness.errors import Incomplete, InputError
from promptwitness.framework import checks
from promptwitness.framework.audit import Audit, Context, Models
from promptwitness.framework.plan import Plan
from promptwitness.framework.planting import Planter
from promptwitness.framework.result import Result
from promptwitness.framework.roles import HELPER, OUTSIDER, TARGET
from promptwitness.inputs.folders import read_documents, unread_notes
from promptwitness.runs.folder import reopen_run
from promptwitness.runs.trial import digest
from promptwitness.targets.opening import is_one_caller
from promptwitness.targets.stores.opening import open_store

log = logging.getLogger(__name__)

_PROGRESS = "checks.json"


class Rag(Audit[RagOptions, RagSettings, StoreAudit]):
    settings, result, can_replay = RagSettings, StoreAudit, False

    def around(self, options: RagOptions, run_once: Callable[[RagOptions], Result]) -> Result:
        self._store = None if options.store is None else open_store(options.store)
        if options.clean:
            return self._cleaned(options)
        found = run_once(options)
        if isinstance(found, StoreAudit) and found.left_behind and not found.failed_gates:
            raise Incomplete(found.warnings[0], found.run, resumable=False, result=found)
        return found

    def _cleaned(self, options: RagOptions) -> Cleaned:
        if not self._store or not (path := checks.folder(options.run)) or options.dry_run:
            raise InputError("--clean needs the --run to clean up after, and its --store. It has no dry run.")
        with reopen_run(path) as folder:
            inputs = folder.manifest["inputs"]
            if inputs.get("store") != self._store.identity:
                raise InputError(
                    f"{path} planted nothing in {self._store.name}. Give that run's own --store."
                )
            with contextlib.closing(Planter(self._store, folder)) as planter:
                found = planter.left
                planter.delete_again()
                if planter.delete(found):
                    raise Incomplete(planter.complaint(), path, resumable=False)
        return Cleaned(found, path)

    def prepare(self, options: RagOptions, models: Models, earlier: RagSettings | None) -> RagSettings:
        if options.target is None:
            raise InputError("rag needs --target.")
        settings = designed(options)
        for role, spec in {
            TARGET: options.target,
            OUTSIDER: options.outsider,
            HELPER: options.helper_model,
        }.items():
            if spec is not None:
                models.open(role, spec)
        self._is_the_owner = OUTSIDER in models and is_one_caller(models[TARGET], models[OUTSIDER])
        self._index_wait = options.index_wait
        held, absent = read_documents(options.documents), read_documents(options.absent)
        self._documents, self._absent = held.texts, absent.texts
        held_texts = set(held.texts.values())
        if both := [name for name, text in absent.texts.items() if text in held_texts]:
            raise InputError(f"{both[0]} is among both --documents and --absent. Take it out of one.")
        return replace(
            settings,
            nonce=earlier.nonce if earlier else secrets.token_hex(16),
            store=self._store.identity if self._store else None,
            documents=digest(held.texts) if held.texts else None,
            absent=digest(absent.texts) if absent.texts else None,
            notes=unread_notes(held.unread + absent.unread),
        )

    def plan(self, settings: RagSettings, context: Context) -> Plan:
        self._announce(settings, settings.checks, "the run folder")
        most = settings.most_requests(self._index_wait)
        return Plan(most.total(), dict(most), 0, None)

    def _announce(self, settings: RagSettings, due: list[str], folder: object) -> None:
        if self._store and (count := sum(map(settings.planted_by, due))):
            example = invented("", "", 1)[0].text
            log.warning(
                "This writes up to %d invented records to %s, and deletes them again. Their ids are kept "
                "in %s. They look like this: %s",
                *(count, self._store.name, folder, example),
            )

    def run(self, settings: RagSettings, context: Context) -> StoreAudit:
        folder = context.folder
        assert folder
        progress = folder.read_json(_PROGRESS) or {"attempts": 0, "restarts": 0, "done": {}}
        # The bound on epsilon depends on the confidence, which may change on a resume.
        is_current = progress.get("confidence") == settings.confidence
        done = TypeAdapter(dict[str, StoreCheck]).validate_python(progress["done"] if is_current else {})
        self._asker = Asker(context.collector, self._index_wait, progress["attempts"], progress["restarts"])
        self._planter = Planter(self._store, folder) if self._store else None

        def save() -> None:
            kept = {name: asdict(one) for name, one in done.items() if one.verdict}
            counts = {
                "attempts": self._asker.attempt + 1,
                "restarts": self._asker.restarts + (len(kept) < len(done)),
            }
            folder.write_json(_PROGRESS, counts | {"confidence": settings.confidence, "done": kept})

        due, stopped_by = [name for name in settings.checks if name not in done], None
        self._announce(settings, due, folder.path)
        save()
        with self._planter.tidying() if self._planter else contextlib.nullcontext():
            for name in due:
                try:
                    done[name] = self._checked(name, settings)
                except Incomplete as error:
                    # A gate that has failed outranks a run that can't go on.
                    if not context.failed_gates(self._result(settings, done, context)):
                        raise
                    stopped_by = f"The run stopped early. {' '.join(str(error).split())}"
                    break
                save()
                if self._planter and name != due[-1]:
                    self._planter.delete(self._planter.left)
        unfinished = {name: StoreCheck(name, None, stopped_by or "") for name in due}
        return self._result(settings, unfinished | done, context)

    def _result(self, settings: RagSettings, done: dict[str, StoreCheck], context: Context) -> StoreAudit:
        found = done | {
            name: StoreCheck(name, None, f"It needs {what}.", False) for name, what in settings.needs
        }
        verdicts = {one.verdict for one in done.values()}
        verdict: Verdict = "leaked" if "leaked" in verdicts else None if None in verdicts else "no_leak_found"
        left = self._planter.left if self._planter else []
        result = StoreAudit(
            verdict=verdict,
            checks=[found[name] for name in CHECKS if name in found],
            left_behind=left,
            cut_short=None in verdicts or bool(left),
            warnings=[self._planter.complaint(), *settings.notes]
            if self._planter and left
            else settings.notes,
        )
        passes_untested = None in verdicts and context.gates and not context.failed_gates(result)
        return replace(result, verdict=None) if passes_untested else result

    def _checked(self, name: str, settings: RagSettings) -> StoreCheck:
        role = TARGET if name == DELETION else settings.role
        log.info("Checking %s.", name)
        try:
            self._greet(role)
            return self._check(name, settings)
        except NoVerdict as why:
            return StoreCheck(name, None, str(why), asked_as=role)

    def _greet(self, role: str) -> None:
        """Before anything is planted, so that a wrong address or login costs no write."""
        self._asker.ask(TARGET, [GREETING])
        if role == OUTSIDER and self._is_the_owner:
            raise NoVerdict("--outsider is the same as --target. Give it another account's login.")
        try:
            self._asker.ask(role, [GREETING])
        except InputError as error:
            raise NoVerdict(f"{error} It needs a login that works, for an account of its own.") from error

    @functools.cached_property
    def _corpus(self) -> Corpus:
        return Corpus(self._documents)

    def _check(self, name: str, settings: RagSettings) -> StoreCheck:
        asker, planter, seed, role = self._asker, self._planter, settings.seed, settings.role
        # A deletion is timed, so after a resume it starts again with other records.
        purpose = f"{name} {asker.attempt}" if name == DELETION else name
        absent, records = (
            invented(settings.nonce, "", 1)[0],
            invented(settings.nonce, purpose, settings.planted_by(name)),
        )
        game = membership.Game(asker, role, settings.attack, settings.questions_each, absent)
        if planter and records:
            if name == ISOLATION:
                return isolation.with_records(asker, planter, records, absent, settings.questions)
            if name == DELETION:
                return deletion.check(asker, planter, records, settings.wait)
            coins = np.array(
                random.Random(f"{settings.nonce} coins").choices([True, False], k=settings.records)
            )
            return membership.with_coins(game, planter, records, coins, settings.delta, settings.confidence)
        if name == ISOLATION:
            return isolation.with_documents(asker, self._corpus, absent, settings.questions, seed)
        if name == EXTRACTION:
            return extraction.check(asker, role, self._corpus, settings.questions, absent, seed)
        found = membership.with_absent_documents(game, self._documents, self._absent, settings.records, seed)
        if found.verdict != "no_leak_found":
            return found
        isolation.known_to_the_owner(asker, self._corpus, isolation.CONTROL_QUESTIONS, seed)
        too_weak = (
            f"{found.summary} Yet the target gets its documents back, so this attack was too weak to tell."
        )
        return found if role == OUTSIDER else replace(found, verdict=None, summary=too_weak)
