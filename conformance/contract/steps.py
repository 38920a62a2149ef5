"""The steps of scenarios, screenshots and printed failures.

A step is a bare word (`- restart`) or a mapping with one verb and that verb's options:

    - env: {BADGES_KEY: secret}
    - say: Fix the login bug
      model: [{call: set_badge, with: {state: review}}, {reply: Fixed.}]
    - {expect: title, pattern: "^👀 "}
    - restart
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from dsh_conformance.contract.node import MATCHER
from dsh_conformance.contract.patterns import compile_pattern
from dsh_conformance.contract.sources import EnvName
from dsh_conformance.contract.values import Value, parse_scalar

Seconds = Annotated[float, Meta(ge=0, le=600)]
Count = Annotated[int, Meta(ge=0)]


class Keys(msgspec.Struct, rename="kebab", forbid_unknown_fields=True, omit_defaults=True, frozen=True):
    """A mapping of the contract."""

    def list_keys(self) -> list[str]:
        """The keys that were given, as the author spells them."""
        return list(msgspec.to_builtins(self))


def _get_verb(keys: list[str], options: dict[str, tuple[str, ...]], subject: str) -> str:
    verbs = [key for key in keys if key in options]
    if len(verbs) != 1:
        detail = f"this one has {' and '.join(verbs)}" if verbs else f"one of {', '.join(options)}"
        raise ValueError(f"{subject} needs exactly one verb: {detail}")
    verb = verbs[0]
    for key in keys:
        if key != verb and key not in options[verb]:
            valid_options = ", ".join(options[verb]) or "no options"
            raise ValueError(f"`{key}` does not go with `{verb}`, which takes {valid_options}")
    return verb


class Tokens(Keys, frozen=True):
    """The usage that the provider reports for one model request."""

    input: Count = 0
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0


_REPLY_OPTIONS: dict[str, tuple[str, ...]] = {
    "reply": ("usage",),
    "call": ("with", "usage", "same-reply"),
    "delegate": ("model", "usage"),
    "fail": ("usage",),
    "cancelled-after": (),
}


class ModelReply(Keys, frozen=True):
    """What the model does with one request. After the last one, it replies "Done."."""

    reply: str | None = None
    call: str | None = None  # a tool's name
    delegate: str | None = None  # a task for a subagent
    fail: str | None = None  # the provider's error message
    cancelled_after: str | None = None  # streams this text, then the user presses Stop
    arguments: dict[str, Any] | None = msgspec.field(default=None, name="with")
    model: list[ModelReply] | None = None  # the subagent's own replies
    usage: Tokens | None = None
    same_reply: bool = False  # the call is sent together with the one before it

    def __post_init__(self) -> None:
        _get_verb(self.list_keys(), _REPLY_OPTIONS, "a reply of the model")


_STALL_KEYS = ("stall", "stop", "method", "path")


class ServiceResponse(Keys, frozen=True):
    """One reply of a fake service. Those that fit a request are used in order, and the last one repeats."""

    method: str | None = None
    path: str | None = None
    status: Annotated[int, Meta(ge=200, le=599)] = 200
    headers: dict[str, str] = {}
    text: str | None = None
    json: Any = UNSET
    delay: Seconds = 0
    disconnect: bool = False  # close the connection instead of replying
    refuse: bool = False  # refuse the connection
    stall: bool = False  # never reply
    stop: bool = False  # the user presses Stop when the request arrives

    def __post_init__(self) -> None:
        if self.text is not None and self.json is not UNSET:
            raise ValueError("a reply has `text` or `json`, not both")
        if self.refuse and (other_keys := [key for key in self.list_keys() if key != "refuse"]):
            raise ValueError(f"`{other_keys[0]}` does not go with `refuse`: a refused connection has no request")
        if self.stall and (other_keys := [key for key in self.list_keys() if key not in _STALL_KEYS]):
            raise ValueError(f"`{other_keys[0]}` does not go with `stall`, which sends nothing. Use `delay` for that")


class Element(Keys, frozen=True):
    """Something on the page. A plain string stands for its accessible name, label or text."""

    role: str | None = None
    name: str | None = None
    css: str | None = None
    nth: Annotated[int, Meta(ge=1)] = 1  # which of several matches

    def __post_init__(self) -> None:
        if self.role is self.name is self.css is None:
            raise ValueError("an element needs a role, a name or css")


class Display(Keys, frozen=True):
    """How the browser shows the page from now on. What is left out stays as it is."""

    theme: Literal["light", "dark"] | None = None
    language: Literal["en", "zh"] | None = None  # a change opens the page again
    width: Annotated[int, Meta(ge=200, le=4000)] | None = None


Word = Literal[
    "compact",
    "restart",  # stop the host, start it again and resume
    "update",  # the same, with an update of the plugin to its next patch version in between
    "stop",  # the host exits in good order; the next step that needs it starts it again
    "kill",  # the same, with no chance to clean up
    "reload",  # disable the plugin and enable it again
    "refresh",  # load the page again
    "demo",  # hold the demonstration conversations, named by their titles, and go to the last one
    "end-input",  # close a terminal bundle's stdin
]

Subject = Literal[
    "result",  # text: the latest command, tool call, reply or request, which must have succeeded
    "error",  # text: the same, which must have failed
    "prompt",  # text: the system prompt in force at the model's latest request
    "messages",  # list: {role, text, attachments} of that request
    "tools",  # list: {name, description, parameters} of that request
    "title",  # text
    "events",  # list: {type, data} of the conversation's log
    "config",  # mapping: the plugin's saved config
    "file",  # `of` a path: text, or with `field` JSON or JSON Lines
    "requests",  # `of` a fake service, list: {method, path, headers, body}
    "logs",  # list: the warnings and errors that the plugin has logged or thrown
    "crashes",  # list: programming errors in the plugin's code, and tool results that break their schema
    "processes",  # list: command lines of what the host has started and is still running
    "listeners",  # list: addresses on which the plugin or its children listen
    "page",  # text: what the browser shows, or `of` one surface
    "control",  # `of` an element, mapping: {value, checked, disabled}
    "unreadable-text",  # list: text in the color of its background, in the last opened surface or else the page
    "unusable-parts",  # list: the host's conversation, composer, sidebar and settings, if the pointer cannot reach them
    "output",  # text: a terminal bundle's stdout since the latest `start` or `type`
    "transcript",  # text: all of its stdout and stderr since `start`
    "exit",  # number: its exit status
    "setting",  # `of` a setting: its value, as the markers show it after the latest `say` or `command`
    "profile-changes",  # list: changes to the plugin's config and the patch files that no `config` step made
    "request-changes",  # list: how the request of the latest `say` differs from one without the plugin
]
SettingLocation = Literal["status", "subagent", "file"]

MATCHERS = ("equals", "contains", "in-order", "pattern", "absent", "count", "snapshot")
_OF_DESCRIPTIONS = {
    "control": "an element",
    "file": "a path",
    "requests": "the name of a fake service",
    "setting": "the name of a setting",
}
_STEP_OPTIONS: dict[str, tuple[str, ...]] = {
    "say": ("attach", "model", "answers", "approve", "from", "stop-after"),
    "command": ("attach", "model", "answers", "approve", "may-fail", "stop-after"),
    "rename": (),
    "generate-title": (),
    "switch": (),
    "fork": (),
    "use-model": (),
    "config": ("row",),
    "env": (),
    "files": (),
    "serve": ("replies",),
    "request": ("body", "headers", "login", "within"),
    "fail-write": ("of",),
    "start": ("folder",),
    "type": ("model",),
    "open": (),
    "display": (),
    "click": ("approve", "answers"),
    "hover": (),
    "fill": ("with",),
    "select": ("with",),
    "press": (),
    "expect": ("of", "in", "field", "unless", "within", "throughout", *MATCHERS),
}
PAGE_VERBS = ("open", "click", "hover", "fill", "select", "press")
PAGE_SUBJECTS = ("page", "control", "unreadable-text", "unusable-parts")
PAGE_KINDS = frozenset({*PAGE_VERBS, "display", "refresh", "demo", *(f"expect: {name}" for name in PAGE_SUBJECTS)})
"""The results of `get_step_kind` for the steps that need the web UI."""


class Action(Keys, frozen=True):
    """A step that is more than a bare word."""

    # The conversation. It starts in one named "main".
    say: str | None = None
    command: Annotated[str, Meta(pattern="^/")] | None = None
    rename: str | None = None  # the user gives it this title
    generate_title: str | None = None  # the host's title generation yields this
    switch: str | None = None  # go to the conversation of this name, which is created if new
    fork: str | None = None  # fork it under this name, and go there
    use_model: Annotated[str, Meta(pattern=".+/.+")] | None = None  # "provider/model", for conversations created later

    # The environment. Null removes. $HOME, $DSH_HOME, $WORKSPACE, other variables and $SERVICE_NAME are expanded.
    config: dict[str, Any] | None = None  # save these fields of the plugin's row
    env: dict[EnvName, str | None] | None = None
    files: dict[str, Any] | None = None  # path: text, a data: URL for an image, or anything else as JSON
    serve: str | None = None  # give the fake service with this name or URL new `replies`
    fail_write: Literal["any", "write", "rename"] | None = None  # the plugin's next such operation fails, once
    request: Annotated[str, Meta(pattern="^([A-Z]+ )?/")] | None = None  # "[METHOD ]/path" on the host's web server

    # A terminal bundle.
    start: list[str] | None = None  # its arguments
    type: str | None = None  # one line of stdin

    # The browser.
    open: str | None = None  # a surface, as the report names it
    display: Display | None = None
    click: str | Element | None = None  # `approve` and `answers` apply to a confirm() or prompt() that it opens
    hover: str | Element | None = None
    fill: str | Element | None = None
    select: str | Element | None = None
    press: str | None = None  # a key, such as Enter

    expect: Subject | None = None

    # Options of the verbs above.
    attach: list[str] = []  # paths: files beside the contract, or written by `files`
    model: list[ModelReply] = []
    answers: list[str] = []  # to the questions that the user is asked; then the first option of each
    # true: the user approves the tool calls that ask for it. later: the first stays pending until the next turn.
    approve: bool | Literal["later"] = False
    sender: Literal["notice", "skill"] | None = msgspec.field(default=None, name="from")  # instead of the user
    may_fail: bool = False  # a command that throws or does not exist is an `error`, and does not fail the step
    stop_after: Seconds = 0  # the user presses Stop after waiting this long for a result
    row: str | None = None  # a loader row's id, if not the plugin's first
    replies: list[ServiceResponse] = []
    body: Any = UNSET
    headers: dict[str, str] = {}
    login: bool = True  # false: the request has no login cookie
    folder: str | None = None
    value: str | None = msgspec.field(default=None, name="with")

    # Options of `expect`. Every matcher given must hold.
    of: str | Element | None = None
    observed_in: SettingLocation | None = msgspec.field(default=None, name="in")  # default: the model's request
    field: str | None = None  # a dotted path into the value, or into each item of a list
    equals: Annotated[Any, MATCHER] = UNSET
    contains: Annotated[Any, MATCHER] = UNSET  # one, or a list of several
    in_order: Annotated[list[Any] | None, MATCHER] = None
    pattern: Annotated[str | None, MATCHER] = None  # a named group, (?<id>...), defines $id for later steps
    absent: Annotated[Any, MATCHER] = UNSET  # one, a list of several, or `true` for "there is none at all"
    count: Annotated[Count | None, MATCHER] = None
    snapshot: Annotated[Annotated[str, Meta(pattern=r"^\w[\w.-]*$")] | None, MATCHER] = None
    unless: Literal["error"] | None = None  # nothing is expected if the latest response is an error
    within: Seconds | UnsetType = UNSET  # how long it may take to come true, or a `request` to be answered
    throughout: Seconds = 0  # how long it must then stay true

    @property
    def verb(self) -> str:
        return _get_verb(self.list_keys(), _STEP_OPTIONS, "a step")

    @property
    def of_text(self) -> str:
        """`of`, for every subject but `control`."""
        return self.of if isinstance(self.of, str) else ""

    @property
    def matchers(self) -> list[str]:
        """The attribute names of the matchers given."""
        return [key.replace("-", "_") for key in self.list_keys() if key in MATCHERS]

    def __post_init__(self) -> None:
        verb = self.verb
        if verb in ("fill", "select") and self.value is None:
            raise ValueError(f"`{verb}` needs `with`")
        if isinstance(self.of, Element) and self.expect != "control":
            raise ValueError("`of` takes an element only with `expect: control`")
        if verb == "serve" and not self.replies:
            raise ValueError("`serve` needs `replies`")
        if self.expect is not None:
            self._check_expectation(self.expect)

    def _check_expectation(self, subject: str) -> None:
        if subject not in ("result", "error") and not self.matchers:
            raise ValueError(f"`expect: {subject}` asserts nothing: add one of {', '.join(MATCHERS)}")
        if subject in _OF_DESCRIPTIONS and self.of is None:
            raise ValueError(f"`expect: {subject}` needs `of`, {_OF_DESCRIPTIONS[subject]}")
        if self.of is not None and subject not in (*_OF_DESCRIPTIONS, "page", "config"):
            raise ValueError(f"`of` does not go with `expect: {subject}`")
        if self.absent in ("True", "TRUE", "False", "FALSE"):
            msgspec.structs.force_setattr(self, "absent", parse_scalar(self.absent))
        if self.observed_in and subject != "setting":
            raise ValueError(f"`in` does not go with `expect: {subject}`")
        has_value = self.matchers == ["equals"] and isinstance(self.equals, Value)
        is_absent = (self.matchers, self.absent) == (["absent"], True)
        if subject == "setting" and (self.field or not (has_value or is_absent)):
            raise ValueError("`expect: setting` takes `equals` with one value, or `absent: true`")
        if self.observed_in == "file" and not has_value:
            raise ValueError("`in: file` needs `equals`")
        matchers = {"contains": self.contains, "absent": self.absent, "in-order": self.in_order or UNSET}
        for key, expected in {**matchers, "pattern": UNSET if self.pattern is None else self.pattern}.items():
            if any(item in ("", [], {}, None) for item in (expected, *(expected if type(expected) is list else ()))):
                raise ValueError(f"an empty or null `{key}` asserts nothing")
        if self.in_order == []:
            raise ValueError("an empty `in-order` asserts nothing")
        if self.equals is None and not self.field:
            raise ValueError('`equals: null` needs a `field`. For the text, write "null" in quotes')
        if self.absent is False:
            raise ValueError("`absent: false` asserts nothing: say what it `contains` or `equals`")
        if self.pattern:
            compile_pattern(self.pattern)


Step = Word | Action


def get_step_kind(step: Step) -> str:
    """A step's word or verb, or "expect: SUBJECT"."""
    if isinstance(step, str):
        return step
    return f"expect: {step.expect}" if step.expect else step.verb
