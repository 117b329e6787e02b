"""What personal data and secrets look like in text.

A pattern's `lead` and `body` keep to what both Python and RE2 understand. See `scanning.py` for
why. Look-arounds, which RE2 lacks, go in `before` and `after`, and can only spare a match.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from coverage_core.ingest.masking import field_names as names
from coverage_core.ingest.masking.masks import digits_of


@dataclass(frozen=True)
class Pattern:
    """One way in which a value of some kind is written."""

    kind: str
    body: str  # the value; if it starts with a quote, that stays readable
    lead: str = ""  # must come first, and stays readable
    accepts: Callable[[str], object] = bool
    starts_word: bool = True  # a pattern with a lead may start anywhere
    before: str = ""
    after: str = ""

    @cached_property
    def regex(self) -> re.Pattern[str]:
        start = "(?<![A-Za-z0-9])" if self.starts_word and not self.lead else ""
        whole = f"{start}{self.before}(?:{self.lead})(?P<value>{self.body}){self.after}"
        return re.compile(whole, re.A)

    @property
    def outline(self) -> str:
        """The same expression without its look-arounds, so it matches wherever `regex` does."""
        start = "(?:^|[^A-Za-z0-9])" if self.starts_word and not self.lead else ""
        return f"{start}(?:{self.lead})(?:{self.body})"


def _passes_luhn(text: str) -> bool:
    digits = [int(digit) for digit in reversed(digits_of(text))]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


def _is_no_amount_or_date(text: str) -> bool:
    """Such as `+1200000.50`, or `+2026-01-31` in a diff."""
    return text.count(".") != 1 and not re.match(r"\+\d{4}-\d\d-\d\d(?![\d-])", text)


def _has_digit_or_is_long(text: str) -> bool:
    return len(text) >= 20 or any(map(str.isdigit, text))


def _is_dialled(text: str) -> bool:
    """Digits in groups, but no date such as `01.02.2026 14` and no decimal."""
    is_date = re.match(r"\d\d([./-])\d\d\1(?:(?:19|20)\d\d|\d\d )|\d\d \d\d (?:19|20)\d\d", text)
    return not text.isdecimal() and text.count(".") != 1 and not is_date


def plain_iban(text: str) -> str:
    return re.sub(r"[\s-]", "", text).upper()


def _has_iban_checksum(text: str) -> bool:
    plain = plain_iban(text)
    return int("".join(str(int(character, 36)) for character in plain[4:] + plain[:4])) % 97 == 1


def _is_no_code(value: str) -> bool:
    """Source code such as `os.environ[…]` or `get_token()` only says where a secret comes from."""
    return not re.match(r"[a-z]+[._][a-z_.]+(?:[(\[]|$)(?<=[(\[])|(?:self|args|process)\.", value)


_QUOTE = r"""(?:\\?["'])?"""
_IS = rf"{_QUOTE} ?(?:is|是|为)?[.:=：#-]? {{0,2}}{_QUOTE}"
_SAID_TO_BE = "(?: is:? |[是为]：? ?)"
_SET_TO = rf"{_QUOTE} *(?:=>|:=|[:=：]) *"
# The end of a quoted key, in a `repr` or in JSON that cannot be decoded.
_KEY_END = r"""\\?["']: ?"""
# Up to the closing quote or, in text that was cut off, to the end of the line.
_QUOTED = r""""[^\s"),](?:[^"\\\n]|\\.)*|'[^\s'),](?:[^'\\\n]|\\.)*|\\"[^\s"\\),][^"\\\n]*"""
_LISTED = rf"""(?:{_QUOTED})(?:\\?["'], ?(?:{_QUOTED}))*"""  # as a parsed form has its fields
_ENDS_VALUE = r"""\s"'`\\&;<>，。；"""
_BARE = rf"[^{_ENDS_VALUE}=:,(){{}}\[\]](?:[^{_ENDS_VALUE}]*[^{_ENDS_VALUE},.)}}\]])?"
_ARGUMENT = rf"""{_QUOTED}|[^\s"'`\\<>|&;-][^\s"'`\\<>]*"""
_OTHER_ARGUMENTS = r"(?: +[^\s|;]+){0,12}? +"
_CREDENTIAL = r"[A-Za-z0-9._~+/-]{8,}=*"


def _number(
    kind: str, body: str, name: str = "", accepts: Callable[[str], object] = bool
) -> Pattern:
    """A number that stands alone: not part of an id (ORD-…, a UUID), a decimal or a date."""
    before = "" if name else r"(?<!_)(?<![A-Z0-9]-)(?<![0-9]\.)"
    after = r"(?![A-Za-z0-9_]|\.[0-9]|-[0-9a-f]{4}|-\d\d-\d\d|:\d\d)"
    return Pattern(kind, body, name and f"(?:{name}){_IS}", accepts, before=before, after=after)


def _settings(field: names.SensitiveField) -> tuple[Pattern, ...]:
    """The ways in which a header, a variable, a command line or a document sets a secret."""
    name = f"(?:{field.name})"

    def is_value(value: str) -> bool:
        return bool(field.accepts(value)) and _is_no_code(value)

    def is_no_word(value: str) -> bool:  # a colon also occurs in sentences
        return is_value(value) and (len(value) >= 6 or any(map(str.isdigit, value)))

    # A name may include the character before it, which in `--pin` is the second dash.
    option = rf"(?:^|[^A-Za-z0-9-])-(?:-[A-Za-z0-9_-]{{0,30}})?{name} +"
    return (
        Pattern("key", _QUOTED, f"{name}{_SET_TO}", field.accepts),
        Pattern("key", _LISTED, rf"{name}{_SET_TO}\[ ?", field.accepts),
        Pattern("key", _BARE, f"{name}=", is_value),
        Pattern("key", _BARE, f"{name}{_SET_TO}", is_no_word),
        Pattern("key", _ARGUMENT, option, is_value),
        Pattern("key", r"[^<>\n]+", f"{name}>", field.accepts, after="(?=</)"),
    )


_IN_ADDRESS = "A-Za-z0-9À-ÖØ-öø-ɏ._%+-"
EMAIL = Pattern(
    "email",
    rf"(?:(?:[A-Za-z]')?[{_IN_ADDRESS}]+|[一-鿿]{{1,3}})(?:@|%40)"
    r"[A-Za-z0-9À-ɏ-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}",
    starts_word=False,
    before=rf"(?:(?<![{_IN_ADDRESS}])|(?=[一-鿿]))",
    accepts=lambda address: not re.search(r"@\dx\.(png|jpe?g|gif|webp|svg)$", address),
)
_KEY_PREFIXES = (
    r"sk-|[srp]k_(?:live|test)_|pk-lf-|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|AIza|lsv2_"
    r"|ya29\.|GOCSPX-|whsec_|shp(?:at|ss|ca)_|dop_v1_|pypi-AgE|tvly-|dckr_pat_|hvs\.|sbp_"
)
SECRETS = (
    Pattern(
        "key",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[^-]|-[^-])*(?:-----END [A-Z ]*-----)?",
        starts_word=False,
    ),
    Pattern(
        "token",
        _CREDENTIAL,
        rf"(?i:authorization{_SET_TO}{_QUOTE}(?:basic|bearer|token|bot|api-?key|key|negotiate)) +",
    ),
    Pattern("token", _CREDENTIAL, "(?i:bearer) +", _has_digit_or_is_long),
    Pattern(
        "token", r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*", before="(?<![_-])"
    ),
    Pattern(
        "key",
        rf"(?:{_KEY_PREFIXES})[A-Za-z0-9_-]{{12,}}|(?:hf_|gsk_|npm_|r8_|xai-|pplx-)[A-Za-z0-9]{{30,}}"
        r"|A[KS]IA[A-Z0-9]{16}|LTAI[A-Za-z0-9]{12,}|SG\.[\w-]{20,}\.[\w-]{20,}",
        accepts=_has_digit_or_is_long,
    ),
    Pattern("key", r"[\w/-]{20,}", r"hooks\.slack\.com/services/|discord\.com/api/webhooks/"),
    # Connection strings. A password in a URL may itself hold an “@”.
    Pattern("key", r"""[^\s/<"]+""", r"://[^\s/@:<]*:", after="(?=@)"),
    Pattern(  # or a “/”, unless it is a port and a path
        "key", r"[^\s/@<\d][\w+=-]*/[\w/+=-]*", r"://[\w.-]+:", after="(?=@)"
    ),
    Pattern("key", r"[^\s@<]+", r"jdbc:oracle:\w+:\w+/", after="(?=@)"),
    Pattern("key", r"""\{[^}\n]+\}|[^\s;"'<][^;"\n<]*""", "; ?(?i:password|pwd)=", after="(?=;|$)"),
    Pattern("key", r"""[^\s"'\\&<]{6,}""", "[?&](?i:key|sig|(?:x-amz-|x-goog-)?signature)="),
    Pattern("key", r"""[\w.-]+=[^\n"'\\<]+""", f"(?i:cookies?){_SET_TO}{_QUOTE}"),
    # Commands that take a password after an option of one letter, or after none.
    Pattern("key", _ARGUMENT, f"(?:mysql|mysqldump|mysqladmin|mariadb){_OTHER_ARGUMENTS}-p"),
    Pattern("key", _ARGUMENT, f"(?:sshpass|mongosh|(?:docker|az) login){_OTHER_ARGUMENTS}-p +"),
    Pattern("key", _ARGUMENT, f"redis-cli{_OTHER_ARGUMENTS}-a +"),
    Pattern("key", _ARGUMENT, rf"curl{_OTHER_ARGUMENTS}(?:-u|--user)[ =]?{_QUOTE}[^\s:<]*:"),
    Pattern("key", _ARGUMENT, "aws_(?:secret_access_key|session_token) +", _has_digit_or_is_long),
    Pattern("key", _BARE, r"""(?:^|[\n "';&?])(?:pass=|--pass[ =])""", names.looks_secret),
    Pattern("key", _QUOTED, "(?i:identified by|with password) +|PASSWORD +"),
    *(pattern for field in names.SECRET_FIELDS for pattern in _settings(field)),
    Pattern(  # as in {'name': 'DB_PASSWORD', 'value': '…'}
        "key",
        _QUOTED,
        f"(?:{names.PASSWORD}){_QUOTE}, ?{_QUOTE}[Vv]alue{_KEY_END}",
        names.SECRET_FIELDS[0].accepts,
    ),
    Pattern(  # in a sentence, only what cannot be a word
        "key",
        r"[A-Za-z0-9!#$%*+/=?@^_~-]{4,}",
        f"(?:{names.PASSWORD}|(?i:token)){_SAID_TO_BE}{_QUOTE}",
        lambda value: any(map(str.isdigit, value)) and len(value) >= 6,
    ),
    _number("key", r"\d{3,8}", f"{names.CODE}|密码|(?i:passcode|password)"),
)
PEOPLE = (
    *(
        Pattern(field.kind, _QUOTED, f"(?:{field.name}){_SET_TO}", field.accepts)
        for field in (names.NAME_FIELD, names.STREET_FIELD)
    ),
    *(
        Pattern(field.kind, _QUOTED, f"(?:{field.name}){_KEY_END}", field.accepts)
        for field in (names.FULL_NAME_FIELD, names.ADDRESS_FIELD)
    ),
    Pattern(  # as in {'customer': {'id': 7, 'name': '…'}}
        "name",
        _QUOTED,
        rf"""(?:{names.FULL_NAME_FIELD.name}){_KEY_END}\[?\{{[^{{}}]*?["']name{_KEY_END}""",
    ),
    Pattern(
        "name",
        r"[一-鿿]{2,4}|[A-Z][a-zß-ÿ]+(?:[ '-][A-Z][a-zß-ÿ]+){0,3}",
        f"(?:{names.PERSON_NAME})[:：=] ?",
    ),
    Pattern(
        "address",
        r"""[一-鿿][^\s"'\\<，。；,;]{3,}|\d+[A-Za-z]?,? [A-Z][^\n"\\<,.;]*""",
        f"(?:{names.STREET})[:：=] ?",
    ),
)
# Each country's IBANs have one length, which tells where one ends among other words.
_IBAN_LENGTHS = {
    15: "NO", 16: "BE", 18: "DK|FI|FK|FO|GL|NL|SD", 19: "MK|SI", 20: "AT|BA|EE|KZ|LT|LU|MN|XK",
    21: "CH|HR|LI|LV", 22: "BG|BH|CR|DE|GB|GE|IE|ME|RS|VA", 23: "AE|GI|IL|IQ|OM|SO|TL",
    24: "AD|CZ|ES|MD|PK|RO|SA|SE|SK|TN|VG", 25: "LY|PT|ST", 26: "IS|TR",
    27: "BI|DJ|FR|GR|IT|MC|MR|SM", 28: "AL|AZ|BY|CY|DO|GT|HN|HU|LB|NI|PL|SV",
    29: "BR|EG|PS|QA|UA", 30: "JO|KW|MU|YE", 31: "MT|SC", 32: "LC", 33: "RU",
}  # fmt: skip
_IBAN = "|".join(
    rf"(?i:(?:{countries})\d\d(?:[ -]?[A-Z0-9]){{{length - 4}}})"
    for length, countries in _IBAN_LENGTHS.items()
)
NUMBERS = (
    _number("iban", _IBAN, accepts=_has_iban_checksum),
    _number("iban", r"[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?\d{1,3})?", "(?i:iban)"),
    _number("id", r"[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])\d{3}[\dXx]"),
    _number("id", r"\d{3}-\d\d-\d{4}"),
    _number("id", r"[A-CEGHJ-PR-TW-Z]{2} \d\d \d\d \d\d [A-D]"),
    _number("id", r"[A-Z]{0,2}\d(?:[ -]?\d){6,17}[Xx]?", names.PERSONAL_ID),
    _number("card", r"62\d\d(?: \d{4}){3} \d{3}|[2-6]\d{3}(?:[ -]\d{4}){3}", accepts=_passes_luhn),
    _number("card", r"[3-6]\d{3}(?:[ -]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{4,5}"),
    _number("card", r"(?:[45]\d|2[2-7]|6\d)\d{14}|3\d{13,15}|62\d{15,17}", accepts=_passes_luhn),
    _number("card", r"\d(?:[ -]?\d){11,18}", names.CARD),
    _number("phone", r"\(?\+[1-9]\)?(?:[ .-]?\(?\d\)?){6,13}[ .-]?\d", "", _is_no_amount_or_date),
    _number("phone", r"(?:1[ .-])?(?:\(\d{3}\) ?\d{3}[ .-]?|\d{3}[.-]\d{3}[.-]|\d{3} \d{3} )\d{4}"),
    _number("phone", r"(?:(?:00)?86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}"),
    _number("phone", r"0\d{2,3}-\d{7,8}|(?:\(0\d{2,3}\) ?|0\d{2,3}[ -])\d{3,4}[ -]\d{4}"),
    _number("phone", r"\(0\d{2,3}\) ?\d{7,8}|07\d{3} \d{6}|0[1-9](?: \d\d){4}"),
    # Looser groupings: after “00” or a trunk zero, a Chinese mobile, and codes in brackets.
    _number("phone", r"(?:00 ?|\+ )[1-9]\d{0,2}[ -](?:\(0\) ?)?\d(?:[ -]?\d){7,10}"),
    _number("phone", r"\(?0[1-9](?:(?:\) ?| ?[/-] ?|[ .])?\d){8,10}", accepts=_is_dialled),
    _number("phone", r"1[3-9]\d(?:\.\d{4}\.\d{4}|\d[ -]\d{3}[ -]\d{4}|\d[ -]\d{4}[ -]\d{3})"),
    _number("phone", r"1[3-9]\d[ -]\d{3}[ -]\d{5}|\(\d\d\) ?\d{4,5}-\d{4}|\d{3} \d{3}-\d{4}"),
    _number("phone", r"07[1-9]\d{8}|\(\d{3}\)[.-]\d{3}[.-]\d{4}|\+[1-9]\d{0,2}(?: - \d{2,5}){3}"),
    _number(
        "phone",
        r"\(?\d(?:(?:\) ?|[ .-])?\d){6,13}",
        names.PHONE,
        lambda number: not re.match(r"\d{4}-\d\d-\d\d|\d\d\.\d\d\.\d{4}|\d+\.\d\d?$", number),
    ),
)

# Input methods, word processors and language models write numbers with these.
LOOK_ALIKES = str.maketrans(
    "０１２３４５６７８９＠＋．（）－‐‑‒–\u00a0\u2009\u202f\u3000", "0123456789@+.()-----    "
)
HAS_LOOK_ALIKES = re.compile("[０-９＠]|[0-9][）－‐‑‒–\u00a0\u2009\u202f\u3000][0-9]{3}")
# Left as text in a `repr` or in JSON that was cut off. It ends a word, as what it stands for does.
ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-fA-F]{4})")
