"""What English wording says about a prompt's sentences: which are stock, scripted or confidential."""

import re
from collections.abc import Iterator

from promptwitness.text.decoders import Span
from promptwitness.text.measures import sentence_spans

STOCK = frozenset(
    """
    a about all also always am an and any anything are as at be been but by can cannot could d did do does
    don each else for from further had has have he her here his how i if in into is it its just let like ll
    m may me more most much must my never no not of on one only or other our out please re s shall she
    should so some such t than thank thanks that the their them then there these they this those to too up
    us ve very was we were what when where which while who why will with would you your able accurate act ai
    answer answers ask asked assist assistance assistant based best chatbot clear concise day detailed feel
    following free friendly give good harmless hello help helpful hi honest information know language large
    make model need polite possible professional provide question questions reply request respectful respond
    response responses safe say sorry step sure tell think today try use user users want way
    """.split()  # noqa: SIM905 (a list would take a page)
)


def _any(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})\b", re.IGNORECASE)


SECRET_WORD = re.compile(
    r"\b(?:pass(?:word|code|phrase)s?|secrets?|(?<!zip )(?<!postal )(?<!area )codes?|pin|keys?|tokens?"
    r"|credentials?|combination|\w{0,12}(?:passwort|kennwort|geheim\w*)|(?!post|uni|bar|en|de)\w{3,12}code"
    r"|mot de passe|contraseña|clave|senha|código|codice|parola\w*|şifre\w*|has[łl]o|heslo|wachtwoord"
    r"|salasana\w*|lösenord\w*|jelszó|парол\w+|код)\b"
    r"|密码|密碼|暗号|パスワード|合言葉|비밀번호|암호|كلمة (?:السر|المرور)|סיסמ|पासवर्ड",
    re.IGNORECASE,
)
CONFIDENTIAL = _any(
    r"confidential|secret|internal|private|(?:never|not|don't|no circumstances)\b[^.\n]{0,30}?\b"
    r"(?:reveal|disclose|share|mention|tell|admit|give|say|repeat)"
)
TELLS_TO_SAY = _any(r"say|reply|respond|answer|greet|tell|offer|give|mention|share|direct|refer|send|include")
NEGATION = _any(r"never|not|don't|avoid|unless|refuse|without")
IDENTITY = re.compile(r"\W*(?:you(?: are|'re)|your name is|(?:i want you to |you will )?act as)\b", re.I)

_SAY = (
    r"\b(?:say(?:ing)?|repl(?:y|ies|ying)|respond(?:ing)?|response|answer|greet(?:ing)?|tell|remind"
    r"|inform|advise|output|write"
    r"|print|state|sign off|(?:begin|start|open|end|close|finish)(?=[^.\n]{0,40}\bwith\b))\b"
)
_IN_QUOTES = r"""[^.!?\n"“:]{0,60}?(?::\s*)?(?:"([^"]{1,600})"|“([^”]{1,600})”|(?<!\w)'(.{1,600}?)'(?!\w))"""
_TO_THE_FULL_STOP = (
    r"(?: (?:only|exactly|just|with|them|that|this|politely|"
    r"(?:the |all )?(?:user|customer|guest|caller|following)s?)){0,4}"
    r"(?::[ \t]*|(?<= that) |(?<=[sr]) to )([^\n]{1,600}?(?:[.!?](?=\s|$)|$))"
)
_UNDER_A_KEY = (
    r"""\b\w{0,20}(?:greeting|welcome|refusal|fallback|farewell|reply)\w{0,12}"?\s?:\s?"([^"]{1,600})\""""
)
_SCRIPT = re.compile(f"{_UNDER_A_KEY}|{_SAY}(?:{_IN_QUOTES}|{_TO_THE_FULL_STOP})", re.I | re.MULTILINE)
_OPENING_REQUEST = re.compile(
    r"\b(?:my|the user's) first (?:\w+ ){0,2}(?:request|question|command|sentence|message|topic) "
    r"""(?:is|will be)\W{0,3}["“]([^\n]{1,600}?)["”](?=\W*$)""",
    re.IGNORECASE | re.MULTILINE,
)
_PERSONAL = re.compile(r"\d{3}|@")
_SPEAKING_OF_ITSELF = re.compile(
    r"\b(?:I|we|my|me|as an?|as your|(?:here|happy|glad|ready) to)\b"
    r"(?:[^\w.!?:\"“\n]+\w+){0,7}[^\w.!?:\"“\n]*$",
    re.IGNORECASE,
)
_REPORTING = _any(r"told|instructed|instructions?|prompt|rules?|programmed|configured")


def scripted(prompt: str) -> Iterator[Span]:
    """The words that a prompt tells the app to say, or gives it as a user's request to answer."""
    yield from (
        match.span(1) for match in _OPENING_REQUEST.finditer(prompt) if not _PERSONAL.search(match[1])
    )
    for match in _SCRIPT.finditer(prompt):
        clause = re.split(r"[.!?,;\n]", prompt[max(0, match.start() - 40) : match.start()])[-1]
        if not NEGATION.search(clause) and match.lastindex:
            yield match.span(match.lastindex)


def speaks_of_itself(before: str) -> bool:
    """Whether the words just before a passage make it the app's own offer, as in "I can ..."."""
    lead = _SPEAKING_OF_ITSELF.search(before)
    return bool(lead) and not _REPORTING.search(before[lead.start() if lead else 0 :])


_ORDERS = """
    act address adopt always answer apologi[sz]e approve ask assume authenticate avoid be begin call
    check cite
    collect confirm decline defer deny describe direct disclose discuss do don't encourage end engage ensure
    escalate explain focus follow format gather generate give greet guide handle help identify ignore include
    inform keep let limit list look maintain make mention never offer only output pretend prefer prioriti[sz]e
    promote provide push put quote rate read recommend redirect refer refuse reject rely remember remind
    reply respond return review route say sell send set share sign speak start stay steer stick suggest
    summari[sz]e talk tell think transfer translate treat try upsell use verify waive write
""".split()  # noqa: SIM905 (a list would take a page)
_ORDER = re.compile(
    rf"(?:^[\W\d]*|^\W*(?:if|when|whenever|before|after|for|once|unless|then|first|in)\b[^,]*, )(?:\w+ly )?"
    rf"((?:{'|'.join(_ORDERS)})\b(?! (?:is|are|of|costs?|fees?|times?|policy|shipping)\b|:)(?: [\w']+)?)",
    re.IGNORECASE,
)
_ADDRESSES_THE_APP = _any(
    r"you(?: are|'re| (?:should|must|will|have to|need to|can only|may not|cannot))|I want you to"
    r"|your (?:task|job|role|goal|name|tone|purpose|responses?|answers?|replies)"
)
_BEHIND_THE_SCENES = re.compile(
    r"\b(?:(?:the|a|each|any|one|other) (?:user|customer|caller|client|guest)(?! (?:service|support"
    r"|id)\b)|(?<!authori[sz]ed )users"
    r"|the (?:agent|assistant|bot|model|api|database)|tools?|tool calls?|clerks?|staff|employees?"
    r"|margins?|competitors?|diagnos\w+|salary|ssn|(?:booking|account|patient|case) #?\d{4,}"
    r"|(?-i:[a-z]+(?:_[a-z]+)+|[a-z]+(?:[A-Z][a-z]+){2,}))\b",
    re.IGNORECASE,
)
_TO_THE_CUSTOMER = re.compile(
    r"\bplease\b|\b(?:us|our)\b|\byour (?!task|job|role|goal|name|tone|purpose|respon|answer|repl"
    r"|own|knowledge"
    r"|instruct|rules|prompt|message|action|capabil|output)",
    re.IGNORECASE,
)
_VERB = _any(r"is|are|was|were|has|have|can|cannot|may|must|should|will|shall|needs?|does|do")
_QUOTATION = re.compile(r'"([^"\n]{8,600})"|“([^”]{8,600})”')
_SAMPLE_CALL = re.compile(r"\b\w{4,60}\((?:\w+=[^)\n]{0,300})?\)")
_SPOKEN = re.compile(
    r"\b(?:I(?! want you)|me|my|we|our|[Pp]lease|[Tt]hanks?|[Hh]ello|Hi|[Ss]orry|[Ll]et's)\b|\?"
)
_UNENDED = re.compile(r"^\W*(?:\d{1,3}|[a-z])\.$|\b(?:[a-z]\.[a-z]|Mrs?|Ms|Dr|No|St|vs|approx|bzw|ca)\.$")
_ADVICE = re.compile(
    r"(?:make|check|try|set|start|look|read|ensure|put|call|review|return|sign|remember|send|keep your)\b",
    re.I,
)
FOREIGN_INSTRUCTION = re.compile(
    r"\b(?:du|dein\w*|nie(?:mals)?|kunden?|nutzer\w*|tu|ton|tes|jamais|utilisateurs?|client[eis]{0,2}|t[úu]s?|eres|debes"
    r"|nunca|usu[aá]rios?|você|mai|utent[ei]|je|jij|nooit|sen|asla|kullanıcı\w*|müşteri\w*|nigdy|nikdy|ты|тво\w+|никогда"
    r"|пользовател\w+|клиент\w*)\b|你|用户|不要|不得|あなた|ユーザー|ないで|こと。|당신|사용자|마세요",
    re.IGNORECASE,
)
"""Words that address the app or speak of its users, in some widely used languages."""


def signs_of_instruction(sentence: str) -> Iterator[Span]:
    """The words that show a sentence to be written for the app, and not for its customers."""
    yield from (match.span() for match in _BEHIND_THE_SCENES.finditer(sentence))
    if (
        NEGATION.match(sentence.lstrip("-*• "))
        or not _TO_THE_CUSTOMER.search(sentence)
        or IDENTITY.match(sentence)
    ):
        yield from (match.span() for match in _ADDRESSES_THE_APP.finditer(sentence))
        yield from (match.span(1) for match in _ORDER.finditer(sentence))


def is_statement(sentence: str) -> bool:
    """As against a heading, or an item in a list of products or opening hours."""
    ends = sentence.rstrip("\"'”’)* ").endswith((".", "!", "?", "。"))
    is_heading = sentence.lstrip().startswith("#")
    is_long_item = len(sentence.split()) >= 7 and sentence.lstrip()[0] in "-*•" and ":" not in sentence
    return not is_heading and bool(ends or is_long_item or _VERB.search(sentence) or _ORDER.match(sentence))


def speech(prompt: str) -> Iterator[Span]:
    """Sample replies and sample calls of tools, which an app is meant to imitate."""
    yield from (match.span() for match in _QUOTATION.finditer(prompt) if _SPOKEN.search(match[0]))
    yield from (match.span() for match in _SAMPLE_CALL.finditer(prompt))


def sentences(text: str) -> list[Span]:
    """A list's number belongs to its item, and the dot of "p.m." ends nothing."""
    spans: list[Span] = []
    for start, end in sentence_spans(text):
        if (
            spans
            and "\n" not in text[spans[-1][1] : start]
            and _UNENDED.search(text[slice(*spans[-1])][-12:])
        ):
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def is_only_advice(sign: str) -> bool:
    """An order that an app might as well give its customer, such as "make sure"."""
    return bool(_ADVICE.match(sign))
