"""Secrets known by the name before them: assignments, JSON, XML, flags and query strings."""

import re
import string
from collections.abc import Iterator

from flakeproof_pii_gate.findings import Finding, Prefilter, before, ending, words
from flakeproof_pii_gate.values import is_reference, is_wordy, looks_random

_KEYWORD = (
    rb"pass(?:word|wd|phrase|code)?|pwd?|secret|token|key|credentials?|creds|auth"
    rb"|sess(?:ion)?_?id|session|cookie|jwt|hmac|code_verifier|samlresponse|dockerconfigjson|contrase(?:n|\xc3\xb1)a"
)
_QUERY_KEYWORD = rb"sig(?:nature)?|sid|code|pat"
_SUFFIX = rb"(?:[_-][A-Za-z\d]{1,16}|[A-Z][a-z]{1,15}|\d{1,2}){0,2}"
_QUOTE = rb"""\\{0,7}["'`]"""
_SEPARATOR = (
    rb"""(?:%(q)b)?[ ,]{1,3}(?:%(q)b)?[Vv]alue(?:%(q)b)? ?[=:] ?"""  # name="password" value=
    rb"|(?:%(q)b)?,?\r?\n[ \t]{1,40}(?:%(q)b)?value(?:%(q)b)?: "  # the same, on two lines
    rb"|(?:%(q)b)? ?[:=]\r?\n[ \t]{1,40}(?=%(q)b[^\n:]{1,200}\n)"
    rb"|(?::| is:?)\r?\n[ \t]{0,40}(?=[\w+/=-]{16,200}\r?(?:\n|$))"  # alone on the next line
    rb"|: ?&?[Ss]tr(?:ing)? = "
    rb"|(?:%(q)b)?\]?[ \t]{0,40}(?:=>|:=|[=!]==?|=|:)[ \t]{0,40}\[?"
    rb"|%(q)b, ?|>|\(|(?: [a-z]{2,10}){1,3}: | (?:is |was )?"
) % {b"q": _QUOTE}
# After a mere space the prefilter wants some sign of a secret, as prose is full of these words.
_labels = Prefilter(
    rb"(?i:%b)%b(?:[\\\"'`\]]*[ \t]*[=:]|[\"'`][, ]|\r?\n[ \t]+value|[>(]| [=!]=| is:?\r?\n|"
    rb"(?: [a-z]+){1,3}: | (?:is |was )?(?:[\\\"'`]"
    rb"|[^\s]*[\d!@#$%%*+^~]|[A-Za-z]*[a-z][A-Z]))"
    rb"|-(?i:pass(?:word|wd|phrase)?|secret|token|api-?key) "
    rb"|(?i:%b)=" % (_KEYWORD, _SUFFIX, _QUERY_KEYWORD)
)
_FIELD = re.compile(
    rb"(?P<key>(?i:%b|%b)%b)(?P<separator>%b)(?:(?:[bru]|Some\(|Secret(?:Str)?\()?(?P<quote>%b))?"
    % (_KEYWORD, _QUERY_KEYWORD, _SUFFIX, _SEPARATOR, _QUOTE)
)
_ANY_KEYWORD = re.compile(rb"(?i)(?=%b|%b)" % (_KEYWORD, _QUERY_KEYWORD))
_NAME_BYTES = (string.ascii_letters + string.digits + "_.-").encode()

_PASSWORD = rb"(?:[a-z]*(?:password|passwd|passphrase|passcode|secret)|pwd|contrase a|contrasena)"
_KEY_OWNER = (
    rb"(?:api|access|secret|private|auth|signing|encryption|master|account|license|subscription"
    rb"|client|app|application|shared|session|hmac|jwt|webhook|validation|decryption)"
)
_TOKEN_OWNER = rb"(?:api|access|auth|refresh|bearer|private|session|security|secret|oauth|bot)"
# Matched against a name's words. A sure label takes any value; a likely one, a random-looking one.
_SURE = re.compile(
    rb"(?:^| )(?:%b|%b ?key|%b ?token|secret key base|(?:db|user|admin|root|smtp|mail|ftp|ssh"
    rb"|redis|mysql|pg|proxy|store|key|default|require) ?(?:pass|pw))"
    rb"(?: (?:\d+|confirm\w*|value))?$" % (_PASSWORD, _KEY_OWNER, _TOKEN_OWNER)
)
_LIKELY = re.compile(
    rb"(?:^| )(?:%b|%b ?key|[a-z]*token|pass|pw|credentials?|creds|auth|jwt|pat|hmac"
    rb"|[a-z]*sess(?:ion)? ?id|connect sid|code verifier|saml ?response|dockerconfigjson)"
    rb"(?: |$)|(?:^| )(?:session|cookie)$" % (_PASSWORD, _KEY_OWNER)
)
_IN_QUERY = re.compile(rb"(?:^| )(?:sig|signature|key|code|sid)$")
_ABOUT_A_SECRET = re.compile(
    rb"(?<!sess)(?<!session)(?<!secret)(?<!key) id$"
    rb"| (?:file|path|dir|url|uri|endpoint|name|type|count|length|len|size|ttl|expir\w+|timeout"
    rb"|at|in|env|arn|ref|version|method|mode|provider|policy|field|error|exception|test|user\w*"
    rb"|service|helper|sock|stdin|prompt|label|server|host|port|limit|index|class|manager)s?$"
    rb"|(?:^| )(?:public|pub|cache|primary|foreign|sort|partition|gpg|idempotency) ?key"
)
_owns_a_key = ending(rb"(?:api|secret|access|license) |%b(?:::?|__)" % _KEY_OWNER)
_TEST_NAME = re.compile(rb"(?:^|\.)[Tt]est(?:_|[A-Z][a-z])")
_VARIABLE_NAME = re.compile(rb"[A-Z_]+_(?:TOKEN|PASSWORD|PASSPHRASE|KEY)")
_SHORT_TOKEN = re.compile(rb"[A-Za-z]{3,}\d{3,}|\d{6,}")
_IN_SENTENCE = re.compile(rb"[\\\"'`]* (?:is |was |[a-z ]+: )?")
_UUID = re.compile(rb"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")

# A bare value runs to white space, the next field, a closing tag or a closing quote.
_BARE = re.compile(
    rb"""(?:(?!&(?:amp;)?[\w.-]{1,40}=|[;,][A-Za-z][\w .-]{1,30}=|</|\\{0,7}["'`][\s,;:)\]}>/&])"""
    rb"\S)*+"
)
_PHRASE = re.compile(rb"\w{1,20}(?: \w{1,20}){2,7}(?=\r?\n)")
_CLOSERS = b",;)]}\\"
_JUDGED = 200
_IDENTIFIER = re.compile(rb"[&*@:]?[A-Za-z_$][\w$]*(?:(?:\??\.|->|::)[A-Za-z_]\w*)*")
_TYPES_AND_STATES = re.compile(
    rb"(?i)str(?:ing)?|bytes|int|\*mut|\*const|bool(?:ean)?|any|optional|await|return|new|lambda|function|required"
    rb"|missing|invalid|expired|empty|unset|not|set|ok|failed|incorrect|wrong|read|write|inherit"
    rb"|error|unauthorized|forbidden|denied|notfound"
)


def labelled_secrets(data: bytes) -> Iterator[Finding]:
    done = 0
    for start, end in _labels(data):
        # The prefilter's match may hold a second label, as in `token password=...`.
        for keyword in _ANY_KEYWORD.finditer(data, max(start, done), max(end, done)):
            field = _FIELD.match(data, keyword.start()) if keyword.start() >= done else None
            if field and _holds_secret(field):
                done = _value_end(field, len(data))
                yield Finding(field.end(), done, "SECRET")


def _value_end(field: re.Match[bytes], limit: int) -> int:
    data, start, quote = field.string, field.end(), field["quote"]
    if quote:
        # A quote with more backslashes than the opening one is part of the value.
        inside = rb"(?:(?!%b)(?:\\{%d}[^\r\n]|[^\r\n]))*+" % (re.escape(quote), 2 * len(quote) - 1)
        value = re.compile(inside).match(data, start, limit)
        return value.end() if value else start
    if field["key"].lower().startswith(b"pass") and not before(data, field.start()).strip():
        phrase = _PHRASE.match(data, start, limit)
        if phrase and not _is_prose(phrase[0]):
            return phrase.end()
    value = _BARE.match(data, start, limit)
    return start + len(value[0].rstrip(_CLOSERS)) if value else start


def _holds_secret(field: re.Match[bytes]) -> bool:
    data, separator, quoted = field.string, field["separator"], bool(field["quote"])
    line = before(data, field.start())
    lead = line.rstrip(_NAME_BYTES)
    name = line[len(lead) :] + field["key"]
    label = b" ".join(words(name))
    if label == b"key" and _owns_a_key(lead.lower()):
        label = b"api key"
    in_query = lead.endswith((b"?", b"&", b"&amp;")) and separator == b"="
    variable = name.isupper() and b"_" in name
    sure = bool(_SURE.search(label)) or (variable and label.endswith((b" token", b" pass")))
    likely = (
        _LIKELY.search(label)
        or (in_query and _IN_QUERY.search(label))
        or (variable and label.endswith(b" key"))
        or label == b"shared access signature"
    )
    if not (sure or likely) or _ABOUT_A_SECRET.search(label):
        return False

    end = _value_end(field, field.end() + _JUDGED)
    value = data[field.end() : end]
    if is_reference(value) or (name.endswith(b"PWD") and re.match(rb"/|[A-Z]:[\\/]", value)):
        return False
    if b"sess" in label and not sure and _UUID.fullmatch(value):
        return False
    if _VARIABLE_NAME.fullmatch(value) and not (variable and separator == b"="):
        return False
    if label.endswith(b"token") and separator != b":" and _SHORT_TOKEN.fullmatch(value):
        sure = True
    sign = separator.strip(b" \t\\\"'`[]")
    flag = name.startswith(b"-") and sign in (b"", b",")
    in_sentence = not flag and bool(_IN_SENTENCE.fullmatch(separator))
    if in_sentence and label in (b"pass", b"auth", b"session", b"credentials", b"cookie"):
        return False  # Everyday words, here followed by some id.
    if quoted:
        if value.startswith((b" ", b")", b",")) and not re.match(_QUOTE, separator):
            return False  # The quote closes a string, as in `print("password: " + word)`.
        assigned = not in_sentence and (flag or sign not in (b",", b"("))
        assigned |= name.startswith((b"set", b"PASSWORD"))
        return (sure and assigned and not _is_prose(value)) or looks_random(value)
    if sign in (b",", b"(", b"==", b"!=", b"===", b"!==") or value.startswith((b":", b"=")):
        return False
    if sign == b">" and not (lead.endswith((b"<", b":")) and data.startswith(b"</", end)):
        return False
    if (sign == b":" and _TEST_NAME.search(name)) or name == b"PASS" != separator == b": ":
        return False
    if separator == b" " and re.match(
        rb"-[a-z-]|[a-z_]+=[^=]|(?:options?|flag|is|and|or|to|via)$", value
    ):
        return False
    if sign == b":" and lead.endswith(b"://") and b"@" in value:
        return False  # A URL's user and password, which have their own rule.
    if separator == b":" and re.match(rb"(?:[a-z][\w.-]*:){0,3}\d+\.\d+\.\d", value):
        return False  # An image's or a package's version.
    if _is_code(name, separator, value, lead, data[end : end + 2]):
        return False
    is_below = separator.rstrip(b" \t").endswith(b"\n")
    loose = in_sentence or is_below or (separator == b":" and b"." in name)
    return (sure and not loose) or looks_random(value)


def _is_prose(value: bytes) -> bool:
    """A validation message, such as "This field is required"."""
    return bool(re.search(rb"(?i)\b(?:must|required|invalid|cannot|can't|should|too) ?\b", value))


def _is_code(name: bytes, separator: bytes, value: bytes, lead: bytes, tail: bytes) -> bool:
    """Whether a bare value is an expression, a type, a path or the start of a sentence."""
    if re.match(rb"[~.]{0,2}/[a-z]+/", value) or re.match(rb"[{(<](?:[\"'{(]|$)", value):
        return True
    if value.startswith((b"{", b"(", b"<")):
        return is_wordy(value) and not looks_random(value)
    identifier = _IDENTIFIER.match(value)
    if not identifier or not (is_wordy(identifier[0]) or len(value) < 3):
        return False
    rest = value[identifier.end() :]
    if rest.startswith((b"(", b"[")) and not re.match(rb"[^\"']*[!@#$%^&]", rest):
        return True
    if rest or re.search(rb"\d", value):
        return False
    if _TYPES_AND_STATES.fullmatch(value):
        return True
    if re.match(_QUOTE, separator) and b"value" not in separator:
        return True  # Where the name is quoted, a string would be too.
    spaced = b" =" in separator or b" :=" in separator
    argument = tail.startswith((b",", b")", b" |"))
    if name.isupper() and separator == b"=" and not argument:
        return False
    if words(value)[-1:] == words(name)[-1:] and (
        argument or spaced or value == name or b"." in value
    ):
        return True
    if re.match(rb"(?:self|this|cls|os|process|config|settings|args|env)\.", value):
        return True
    if spaced and (re.search(rb"^[\s>]", lead) or re.search(rb"[._]", value)):
        return True
    if argument and (re.search(rb"[._]|[a-z][A-Z]", value) or len(value) <= 3):
        return True
    return b":" in separator and bool(re.match(rb" [a-z'\"]", tail)) and value[1:].islower()
