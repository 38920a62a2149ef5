"""A layered setting, as its author declares it."""

import re
from decimal import Decimal
from functools import cached_property
from itertools import combinations, permutations
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from dsh_conformance.contract.node import Doc, Node, Text, format_suggestion
from dsh_conformance.contract.sources import Override, Source, check_command, get_command_line
from dsh_conformance.contract.values import PLACEHOLDER, Value, fill_template, find_marker, format_value, is_number

Event = Literal["compaction", "settings-save", "restart", "fork"]
Markers = Text | dict[str, Text | None]

_MARKERS = "A text with {value}, or a text for each value and band, where null means that none of the others shows."


class Band(Node):
    """Numbers that have the same effect. Give `from` or `above`, and `to` or `below`."""

    from_: Annotated[float | None, Doc("The lowest number in the band.")] = field(default=None, name="from")
    above: Annotated[float | None, Doc("The band starts just above this number.")] = None
    to: Annotated[float | None, Doc("The highest number in the band.")] = None
    below: Annotated[float | None, Doc("The band ends just below this number.")] = None

    @property
    def edges(self) -> list[float]:
        return [edge for edge in (self.from_, self.above, self.to, self.below) if edge is not None]

    def contains(self, number: float) -> bool:
        low, high = self.edges
        return low < number < high or number in (self.from_, self.to)

    def list_samples(self, step: Decimal) -> list[Value]:
        """A number from the middle, then the outermost multiples of `step` that the band holds."""
        low, high = (Decimal(str(edge)) for edge in self.edges)
        middle = ((low + high) / 2 / step).to_integral_value() * step
        numbers = [middle, low if self.above is None else low + step, high if self.below is None else high - step]
        return [int(n) if n == int(n) else float(n) for n in dict.fromkeys(numbers) if self.contains(float(n))]

    def validate(self) -> None:
        if (self.from_ is None) == (self.above is None) or (self.to is None) == (self.below is None):
            raise self.create_error('a band needs one of "from" and "above", and one of "to" and "below".')
        if self.edges[0] > self.edges[1]:
            raise self.create_error("the band ends before it starts.")


class Observe(Node):
    """How the value in force shows. Every location that is given must agree."""

    prompt: Annotated[Markers | None, Doc(f"In the system prompt. {_MARKERS}")] = None
    message: Annotated[Markers | None, Doc(f"In a message that the plugin adds for the model. {_MARKERS}")] = None
    tools: Annotated[Markers | None, Doc(f"In the tool definitions that the model gets. {_MARKERS}")] = None
    title: Annotated[Markers | None, Doc(f"In the conversation's title. {_MARKERS}")] = None

    @property
    def markers_by_location(self) -> dict[str, Markers]:
        return {name: markers for name in self.__struct_fields__ if (markers := getattr(self, name)) is not None}

    def validate(self) -> None:
        if not self.markers_by_location:
            raise self.create_error(f"asserts nothing. Give one of: {', '.join(self.__struct_fields__)}.")


class Status(Node):
    """A command or tool that reports the value in force."""

    shows: Annotated[Markers, Doc(f"What the answer holds. {_MARKERS}")]
    command: Annotated[Text | None, Doc("The command to type.")] = None
    tool: Annotated[Text | None, Doc("The tool for the model to call.")] = None
    arguments: Annotated[dict[str, Any], Doc("The tool's arguments.")] = {}

    def validate(self) -> None:
        if (self.command is None) == (self.tool is None):
            raise self.create_error('give either "command" or "tool".')
        check_command(self, self.command, "command")


class Deactivate(Node):
    """How the user turns the plugin off."""

    phrases: Annotated[list[Text], Doc("Whole messages from the user that act as an override.")] = []
    to: Annotated[Value, Doc("The value that means off.")] = "off"
    no_trace: Annotated[bool, Doc("While off, requests equal those of a host without the plugin.")] = False

    def validate(self) -> None:
        if not self.phrases and not self.no_trace:
            raise self.create_error('asserts nothing. Give "phrases", or "no-trace: true".')
        for index, phrase in enumerate(self.phrases):
            if not phrase.strip().rstrip(".!?") or phrase.startswith("/"):
                raise self.create_error('a phrase needs words. A command belongs under "set".', "phrases", index)


class Setting(Node):
    """A value that several sources can set, and that changes what the model receives."""

    observe: Observe
    sources: Annotated[list[Source], Doc("Where the value comes from, highest first.", min_length=1)]
    values: Annotated[list[Value], Doc("Every named value.", max_length=50)] = []
    bands: Annotated[dict[str, Band], Doc("Named ranges, for a setting that takes numbers.", max_length=20)] = {}
    step: Annotated[
        Annotated[float, Meta(gt=0)] | None,
        Doc("The smallest difference between numbers. Default: 1 if no band needs less, otherwise 0.01."),
    ] = None
    status: Annotated[Status | list[Status], Doc("What reports the value in force.")] = []
    survives: Annotated[
        list[Event] | None,
        Doc("What an override lives through. It must reset at an unlisted compaction, restart or fork."),
    ] = None
    deactivate: Deactivate | None = None
    subagents: Annotated[
        Literal["separate", "inherit", "none"],
        Doc("What a subagent gets: the value of a new conversation, its parent's value, or nothing."),
    ] = "separate"
    fixed_at_start: Annotated[
        bool, Doc("A conversation keeps the value that it started with, unless it is overridden.")
    ] = False
    effort: Annotated[int, Doc("Multiplies the number of generated sequences.", ge=1, le=100)] = 1

    @property
    def statuses(self) -> list[Status]:
        return self.status if isinstance(self.status, list) else [self.status]

    @property
    def names(self) -> list[str]:
        """The keys of a mapping of markers: each named value, and each band."""
        return [*map(format_value, self.values), *self.bands]

    @property
    def phrase_source(self) -> int:
        """The index of the override that a deactivation phrase sets."""
        kinds = [source.kind for source in self.sources]
        return kinds.index("session" if "session" in kinds else "process")

    @cached_property
    def number_step(self) -> Decimal:
        edges = ((band, edge) for band in self.bands.values() for edge in band.edges)
        is_integral = all(edge == int(edge) and band.list_samples(Decimal(1)) for band, edge in edges)
        return Decimal(str(self.step or (1 if is_integral else 0.01)))

    @cached_property
    def samples(self) -> list[Value]:
        """The values that cases try: the named ones, and the middle and edges of each band."""
        return [*self.values, *[*band.list_samples(self.number_step) for band in self.bands.values()]]

    @cached_property
    def known_values(self) -> list[Value]:
        """Every value that an action sequence can make effective."""
        extra_values = [self.sources[-1].default, self.deactivate.to if self.deactivate else None]
        return [*self.samples, *(value for value in extra_values if value is not None and value not in self.samples)]

    def get_value_name(self, value: Value) -> str | None:
        """The entry of `names` that a value falls under, or None if it is not valid."""
        if format_value(value) in map(format_value, self.values):
            return format_value(value)
        band_names = (name for name, band in self.bands.items() if is_number(value) and band.contains(float(value)))
        return next(band_names, None)

    def matches_names(self, value: Value | None, names: list[Value]) -> bool:
        """Whether `value` is one of the values, or is in one of the bands, that `names` lists."""
        return value is not None and self.get_value_name(value) in [format_value(name) for name in names]

    def get_marker(self, markers: Markers, value: Value) -> str | None:
        if isinstance(markers, str):
            return markers
        return markers.get(self.get_value_name(value) or "", markers.get(PLACEHOLDER))

    def validate(self) -> None:
        self._check_values()
        self._check_sources()
        for location, markers in self.observe.markers_by_location.items():
            self._check_markers(markers, "observe", location)
        for index, status in enumerate(self.statuses):
            self._check_markers(status.shows, "status", index, "shows")
        for first, second in combinations(self.samples, 2):
            is_same = (self._have_same_marker(m, first, second) for m in self.observe.markers_by_location.values())
            if self.get_value_name(first) != self.get_value_name(second) and all(is_same):
                raise self._create_ambiguity_error(first, second, "observe")

    def _check_values(self) -> None:
        if len(self.names) < 2:
            raise self.create_error("asserts nothing. Give at least two values or bands.", "values")
        for name in self.names:
            if self.names.count(name) > 1 or not name.strip():
                raise self.create_error(f'"{name}" is blank or given twice.', "values")
        for name, band in self.bands.items():
            if not band.list_samples(self.number_step):
                raise band.create_error(f'holds no number at a "step" of {self.number_step}.')
            for other_name, other in self.bands.items():
                if other is not band and any(other.contains(float(n)) for n in band.list_samples(self.number_step)):
                    message = f'"{name}" overlaps "{other_name}". Use "above" or "below" at a shared edge.'
                    raise band.create_error(message)

    def _check_sources(self) -> None:
        labels = [source.label for source in self.sources]
        for index, source in enumerate(self.sources):
            if source.label in labels[:index]:
                raise source.create_error(f"the {source.label} is listed twice.")
            if source.default is not None:
                if source is not self.sources[-1]:
                    raise source.create_error('"default" always has a value, so it must come last.')
                source.default = self._coerce_value(source, source.default, "default")
            config = source.config_field
            if config and config.inherit is not None and self.get_value_name(config.inherit) is not None:
                raise config.create_error("is also one of the values.", "inherit")
            if source.file and isinstance(source.file.save, dict):
                self._check_names(source.file, list(source.file.save), "save")
            if source.override:
                self._check_override(source.override)
        if not any(source.default is None for source in self.sources):
            raise self.create_error('asserts nothing. Give a source besides "default".', "sources")
        if self.deactivate:
            self.deactivate.to = self._coerce_value(self.deactivate, self.deactivate.to, "to")
        if self.deactivate and self.deactivate.phrases and not any(source.override for source in self.sources):
            message = 'a phrase acts as an override. Add "- session: {}" to the sources.'
            raise self.deactivate.create_error(message, "phrases")

    def _check_override(self, override: Override) -> None:
        if not (override.set or override.tool or (self.deactivate and self.deactivate.phrases)):
            raise override.create_error('nothing sets this override. Give "set" or "tool".')
        if isinstance(override.set, dict):
            self._check_names(override, list(override.set), "set")
            lines = [(get_command_line(override.set, v, self.get_value_name(v) or ""), v) for v in self.samples]
            for (line, first), (second_line, second) in combinations(lines, 2):
                if line and line == second_line:
                    message = f'"{line}" cannot set both {format_value(first)} and {format_value(second)}.'
                    raise override.create_error(message, "set")
        if override.tool:
            self._check_names(override.tool, override.tool.values or [], "values")
            self._check_names(override.tool, override.tool.ignored_while, "ignored-while")

    def _coerce_value(self, node: Node, value: Value, key: str) -> Value:
        """The value with the type that `values` or `bands` give it, whether or not it is quoted here."""
        text = format_value(value)
        for declared in self.values:
            if format_value(declared) == text:
                return declared
        if re.fullmatch(r"-?\d+(\.\d+)?", text) and self.get_value_name(number := float(value)) is not None:
            return int(number) if number.is_integer() else number
        raise node.create_error(self._describe_unknown_value(text), key)

    def _check_names(self, node: Node, names: list[Any], *keys: str | int) -> None:
        for name in map(format_value, names):
            if name not in (*self.names, PLACEHOLDER):
                raise node.create_error(self._describe_unknown_value(name), *keys, name)

    def _describe_unknown_value(self, name: str) -> str:
        return f'unknown value "{name}". {format_suggestion(name, self.names, "values")}'

    def _check_markers(self, markers: Markers, *keys: str | int) -> None:
        if isinstance(markers, dict):
            self._check_names(self, list(markers), *keys)
            if missing := [name for name in self.names if name not in markers and PLACEHOLDER not in markers]:
                message = f'says nothing of "{missing[0]}". Give its text, or null if it shows none.'
                raise self.create_error(message, *keys)
        texts = [(self.get_marker(markers, value), value) for value in self.samples]
        if any(text is not None and not text.strip() for text, _ in texts):
            raise self.create_error("a blank text shows everywhere. Use null for a value that shows nothing.", *keys)
        if all(self._have_same_marker(markers, self.samples[0], value) for value in self.samples):
            raise self._create_ambiguity_error(self.samples[0], self.samples[-1], *keys)
        for (text, first), (second_text, second) in permutations(texts, 2):
            is_part = text and second_text and find_marker(text, first, fill_template(second_text, second)) is not None
            if is_part and not self._have_same_marker(markers, first, second):
                raise self.create_error(
                    f'cannot tell {format_value(first)} from {format_value(second)}: "{fill_template(text, first)}" '
                    f'is part of "{fill_template(second_text, second)}". Give each a text that only it shows.',
                    *keys,
                )

    def _have_same_marker(self, markers: Markers, first: Value, second: Value) -> bool:
        return len({fill_template(self.get_marker(markers, value), value) for value in (first, second)}) == 1

    def _create_ambiguity_error(self, first: Value, second: Value, *keys: str | int) -> Exception:
        values = f"{format_value(first)} from {format_value(second)}"
        message = f"cannot tell {values}: they have the same text. Give each a text that only it shows."
        return self.create_error(message, *keys)
