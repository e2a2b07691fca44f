"""A recording that forgets, so that neither memory nor the time for a call grows with the run."""

from functools import lru_cache
from itertools import islice

from pytest_llmtrace.drift.lens import Lens
from pytest_llmtrace.exchange import Exchange
from pytest_llmtrace.recording import Recording
from pytest_llmtrace.traces.credentials import credentials_in_headers
from pytest_llmtrace.traces.entry import Entry
from pytest_llmtrace.traces.normalise import Normaliser
from pytest_llmtrace.wire.call import Reply

_TEXTS = 256
_IDS = 4096
_HISTORIES = 512
_SECRETS = 50
_KEEPS_HISTORY = ("openai-responses", "gemini-interactions")


class RollingRecording(Recording):
    _values_taken = 0

    def _reset(self) -> None:
        """What forgotten replies issued cannot be noted again, so it outlives a new secret."""
        normaliser = vars(self).get("_normaliser")
        super()._reset()
        if normaliser is None:
            self._cached_hide = lru_cache(_TEXTS)(self._hide)
        self._cached_hide.cache_clear()
        self._normaliser = normaliser or Normaliser(self._cached_hide)

    def entry(self, exchange: Exchange, exchanges: list[Exchange]) -> Entry:
        """`exchanges` is all that are not yet forgotten."""
        if exchange.reply and not exchange.played:
            self._learn(exchange.reply)
        self.note(exchanges)
        entry = self.settle(exchange)
        entry.key = Lens(self.rules, self.redactor, self.values).key(entry)
        return entry

    def new_values(self) -> dict[str, str]:
        taken, self._values_taken = self._values_taken, len(self.values)
        return dict(islice(self.values.items(), taken, None))

    def forget(self, exchange: Exchange) -> None:
        self._open = [other for other in self._open if other is not exchange]
        if noted := self._noted.pop(exchange, None):
            places = self._normaliser._places
            for text in noted.normal.texts & places.keys():  # an id that is in use stays
                places[text] = places.pop(text)
            if noted.entry.api not in _KEEPS_HISTORY:
                for text in set(noted.entry.answer.ids) - {noted.normal.conversation}:
                    self._normaliser._histories.pop(text, None)

    def trim(self) -> None:
        """Call it after `new_values`."""
        if len(self._scanned) > _TEXTS:
            self._scanned.clear()
            self.values.clear()
            self._values_taken = 0
        normaliser = self._normaliser
        for table, limit in ((normaliser._histories, _HISTORIES), (normaliser._places, _IDS)):
            while len(table) > limit:  # an id that is forgotten counts as content, like any unknown one
                oldest = next(iter(table))
                for each in (normaliser._histories, normaliser._places, normaliser._issued):
                    each.pop(oldest, None)

    def _learn(self, reply: Reply) -> None:
        """A client that is made anew for each call gets a new cookie each time."""
        found = credentials_in_headers(reply.headers)
        if self.redactor.version < _SECRETS or any(value.encode() in reply.body for value in found):
            self.redactor.learn_reply(reply.headers)
