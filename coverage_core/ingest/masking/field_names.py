"""The names of fields that hold secrets or personal data, whatever the value looks like.

These expressions keep to what both Python and RE2 understand. See `scanning.py` for why.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from coverage_core.ingest.masking.masks import digits_of


@dataclass(frozen=True, eq=False)
class SensitiveField:
    """A kind of field whose value is masked as a whole."""

    kind: str
    name: str  # matches the end of the field's name
    accepts: Callable[[str], object] = bool  # whether this value is one to mask
    parts: str = ""  # if the value is an object: the keys in it that are masked too
    holds_text: bool = True  # false if only its parts are ever masked

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(rf"(?:{self.name})\Z", re.A)

    @cached_property
    def for_parts(self) -> "SensitiveField":
        """The name of a `customer` object is masked even if it does not look like a name."""
        if self.kind not in ("name", "address") or (self.accepts is bool and self.holds_text):
            return self
        return replace(self, accepts=bool, holds_text=True)

    @property
    def in_json(self) -> str:
        """An expression that finds the field in JSON that has not been decoded."""
        return f'(?:{self.name})"' + ("" if self.holds_text else r'[^"]*[{\[]')


def _word(words: str) -> str:
    """Match short words only where a word starts: `contactTel` and `user_tel`, but not `hotel`."""
    return f"(?:(?:^|[^A-Za-z])(?i:{words})|[a-z](?:{words.title()}|{words.upper()}))"


def _any_case(names: str) -> str:
    """A space in `names` stands for any of the ways in which two words are joined."""
    return "(?i:" + names.replace(" ", "[-_. ]?") + ")"


_NO_SECRET = re.compile(
    r"(?i:true|false|yes|no|none|null|nil|undefined|required|missing|invalid|incorrect|expired"
    r"|bearer|basic|str|string|\*+|[01])|\$[A-Z_]+|\$\{\w+\}"
    r"|/(?:home|Users|root|tmp|work|workspace|app|var|srv|opt|usr|mnt)(?:/.*)?"  # `pwd` as a folder
)
_NO_TOKEN = re.compile(  # a currency's symbol or contract, a word, a count or a measure
    r"[a-z]{0,3}[A-Z]{2,6}\d?(?:\.e)?|0x[0-9a-fA-F]{40}|[A-Za-z][a-z]{0,7}"
    r"|\d{1,5}%?|-?\d+\.\d+%?|.{,3}"
)


def _may_be_secret(value: str) -> bool:
    return not _NO_SECRET.fullmatch(value)


def looks_secret(value: str) -> bool:
    """For names such as `token`, which often hold something else."""
    is_one_word = value.isascii() and " " not in value
    return is_one_word and _may_be_secret(value) and not _NO_TOKEN.fullmatch(value)


def _is_personal_number(value: str) -> bool:
    """Not a payment method's id such as `gift_card_7504069`, nor a sentence with a date in it."""
    return len(digits_of(value)) >= 7 and not re.search(r"[A-Za-z]{4}|<", value)


_is_code = re.compile(r"(?=.*\d)[A-Za-z\d][A-Za-z\d -]{2,}").fullmatch
_is_full_name = re.compile(
    r"[A-ZÀ-Þ][^\W\d_]*(?:[ ,.'’-]{1,2}[^\W\d_]+){0,3}? [A-ZÀ-Þ][^\W\d_]*(?:['’-][^\W\d_]+)?"
    r"|[一-鿿]{2,4}"
).fullmatch
# An address of a server, a wallet or a mailbox has no spaces.
_is_street_address = re.compile(r"[^\W\d_],? +\w|\d,? +[^\W\d_]|[一-鿿]{4}|[路街巷弄]\d").search

_AGAIN = _any_case(r"(?: (?:hash|value|confirm|confirmation|again|base|b64|[12]))?")
PASSWORD = (
    _any_case(
        "(?:pass(?:words?|wd| phrase|code)|secrets?|authorization|mnemonic|(?:seed|recovery) phrase"
        "|(?:security|secret) answer|(?:db|user|admin|root|smtp|mail|ftp|ssh|redis|mysql) pass"
        "|(?:api|access|secret|private|signing|encryption|master|license|account|subscription"
        "|app|auth|session|ssh|client|service|role|hmac|openai|anthropic) key|api keys"
        "|(?:access|auth|api|refresh|session|bearer|bot|private|security|secret|oauth|csrf|xsrf"
        "|reset|github|gitlab|slack) token"
        "|密码|口令|密钥|秘钥|私钥|令牌|助记词)"
    )
    + _AGAIN
    + f"|{_word('pwd|pw|psw|pswd')}|_PASS"
)
CODE = (
    _word("pin|cvv|cvc|cvn|csc|otp|totp")
    + _any_case("(?:2| code| number|码)?")
    + "|"
    + _any_case(
        "(?:security|verification|verify|sms|mfa|2fa|one time|recovery|backup) codes?|验证码|安全码"
    )
)
_NUMBER = _any_case("(?: (?:number|num|no)|号码?)?")
PHONE = (
    f"(?:{_word('phone|phones|telephone|cellphone|cell|mobile|tel|fax|whatsapp|msisdn')}|电话|手机)"
    f"{_NUMBER}|(?i:(?:call|text|ring|reach|contact) (?:me|us) (?:at|on)|my number)|联系方式"
    f"|{_any_case('contact (?:number|no)')}"
)
CARD = f"(?:{_word('card')}|卡){_NUMBER}"
PERSONAL_ID = (
    f"(?:{_word('ssn|passport')}|{_any_case('social security|national id')}|身份证|护照"
    f"|{_word('id')}{_any_case(' (?:card|number)')}){_NUMBER}|证件号码?"
)
_PERSON = (
    "customer|passenger|guest|patient|recipient|contact|holder|travell?er|employee|person|buyer"
    "|payee|payer|beneficiary|applicant|student|driver|attendee|member"
)
PERSON_NAME = _any_case(
    f"(?:{_PERSON}|first|last|middle|given|family|maiden|sur|fore|full|real|legal|billing|shipping)"
    " names?|name on card|姓名|收件人|收货人|寄件人|联系人|持卡人|乘机人|入住人"
    "|(?:客户|顾客|乘客|旅客)名字?"
)
STREET = _any_case(
    "street(?: (?:name|line))? [123]?|addr(?:ess)? (?:line [123]?|[123])|住址|街道|门牌号"
    "|(?:street|home|billing|shipping|delivery|mailing|postal|residential) addr(?:ess)?"
    "|(?:收货|收件|家庭|详细|配送|账单|邮寄|通讯|联系)地址"
)
_NAME_PARTS = "(?i)(?:display_?)?name|first|last|middle|given|family|full"
_STREET_PARTS = r"(?i)line[-_ ]?\d?|lines|(?:house|building)(?:_?n\w+)?|detail|text|formatted|value"
_EVERY_PART = "(?s).*"

SECRET_FIELDS = (
    SensitiveField("key", PASSWORD, _may_be_secret, _EVERY_PART),
    SensitiveField("key", CODE, _is_code, "(?i)value|code|number|new|old|current"),
    SensitiveField(
        "key",
        f"(?i:token|credentials?|cookies?)|{_word('auth|jwt|creds|bearer')}",
        looks_secret,
        _EVERY_PART,
    ),
)
NAME_FIELD = SensitiveField("name", PERSON_NAME, lambda name: "/" not in name, _NAME_PARTS)
STREET_FIELD = SensitiveField("address", STREET, bool, _STREET_PARTS)
ADDRESS_FIELD = SensitiveField(
    "address", "(?i:addr(?:ess(?:es)?)?)|地址", _is_street_address, _STREET_PARTS
)
FULL_NAME_FIELD = SensitiveField(
    "name",
    _any_case(f"(?:{_PERSON})s?|(?:user|client|sender|receiver|owner) name|名字|乘客|旅客|客户")
    + f"|{_word('user')}",
    _is_full_name,
    _NAME_PARTS,
)
FIELDS = (
    *SECRET_FIELDS,
    SensitiveField("key", '(?:^|")(?i:pass)', _may_be_secret, "(?i)value"),  # not `boarding_pass`
    SensitiveField("phone", PHONE, _is_personal_number, "(?i)number|value|home|work"),
    SensitiveField("card", CARD, _is_personal_number, "(?i)number|no|pan"),
    SensitiveField("id", PERSONAL_ID, _is_personal_number, "(?i)number|no|value"),
    SensitiveField("iban", _word("iban") + _NUMBER, _is_code),
    NAME_FIELD,
    FULL_NAME_FIELD,
    SensitiveField("name", '(?:^|")(?i:name)', bool, "(?i)first|last|middle|given|family", False),
    STREET_FIELD,
    ADDRESS_FIELD,
)
# Beside one of these keys, a plain `name` is a person's.
OF_A_PERSON = re.compile(_any_case("e mail|dob|birth(?: date|day)|date of birth|passport|邮箱"))
# A token that only marks a place in a list is no secret, and a rule may well ask for it.
BOOKMARK = re.compile(_any_case(r"(?:page|next|continuation|cursor|sync|pagination) token\Z"))
# In these, a long number is what the name says, even if it could be a card or a phone number.
AMOUNT = re.compile(
    r"(?i)(?:amount|price|total|balance|timestamp|bytes|(?:order|invoice|tracking)_?(?:id|no|number)"
    r"|金额|订单号)$"
)
# In these, a bare number is no phone number.
ORDINARY_ID = re.compile(r"(?<!caller_)(?<!caller)(?<!wa_)(?:(?<![a-z])ids?|Ids?|IDs?|uid|编号)\Z")

Holder = tuple[SensitiveField, ...]


@lru_cache(maxsize=10_000)
def fields_named(key: str, within: Holder = ()) -> Holder:
    """Return what a key may hold, given what the object around it may hold."""
    inherited = [outer.for_parts for outer in within if re.fullmatch(outer.parts or "(?!)", key)]
    own = [] if BOOKMARK.search(key) else [field for field in FIELDS if field.regex.search(key)]
    return tuple(dict.fromkeys([*inherited, *own]))
