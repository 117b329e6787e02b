"""The ways in which people and programs write secrets and personal data. All are made up."""

import json
import re

import pyarrow as pa
import pytest

from coverage_core.ingest.masking import Masker
from coverage_core.store.masked_columns import masked_table

S = "plum-tree-41"


def stored(value):
    """Mask as ingest does, and leave only the kind of each mask."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    [masked] = masked_table(pa.table({"args": [text]}), Masker())["args"].to_pylist()
    assert masked == Masker().text(text) == Masker().text(masked)
    shape = re.sub(r"(<\w+):(?:[0-9a-f]{4}|hidden)>", r"\1>", masked)
    return shape if isinstance(value, str) else json.loads(shape)


SECRET_NAMES = """
    password Passwd pwd pass pw db_pass dbPassword PGPASSWORD MYSQL_PWD new_password passphrase
    password_confirmation password2 secret secrets client_secret clientSecret SECRET_KEY_BASE apikey
    X-Api-Key api.key aws_secret_access_key Ocp-Apim-Subscription-Key private_key github_token
    slackToken NPM_TOKEN id_token X-Auth-Token token auth credentials Cookie Set-Cookie jwt
    Proxy-Authorization pin userPin cvv2 otp security_code 密码 支付密码 口令 验证码 令牌
"""


@pytest.mark.parametrize("name", SECRET_NAMES.split())
def test_a_secret_in_a_field(name):
    assert stored({name: S, "n": 1}) == {name: "<key>", "n": 1}
    assert stored({name: {"value": [S]}}) == {name: {"value": ["<key>"]}}
    assert stored([{"name": name, "value": S}]) == [{"name": name, "value": "<key>"}]


@pytest.mark.parametrize(
    "text",
    [
        "Server=db;Uid=app;Pwd={};", "Server=db;Password={};Encrypt=yes", "host=db password={} x=1",
        "AccountName=a;AccountKey={};", "redis://:{}@db:6379",
        "jdbc:mysql://db/x?user=a&password={}",
        "jdbc:oracle:thin:app/{}@db", "https://h/x?access_token={}&page=2",
        "https://h/x?sv=1&sig={}",
        "export DB_PASS={}", 'export API_TOKEN="{}"', "PGPASSWORD={} psql",
        "GITHUB_TOKEN='{}' make",
        "docker run -e MYSQL_PWD={} db", "X-Api-Key: {}", "curl -H 'X-Auth-Token: {}' h",
        "PRIVATE-TOKEN: {}", "login --password {} --user a", "login --password={}",
        "cli --token {}",
        "cli --api-key '{}'", "cli --pwd {}", "cli --db-pass {}", "cli --pass {}", "pass={}",
        "mysql -u root -p{} shop", "sshpass -p {} ssh h", "docker login -u a -p {}",
        "redis-cli -h db -a {}", "curl -s -u app:{} https://h", "password: {}", "password = {}",
        "  secret:   {}", "{{'pwd': '{}'}}", "login(password='{}')", "'password' => '{}'",
        r'cut {{\"pwd\": \"{}\", \"a', "<password>{}</password>",
        "CREATE USER a IDENTIFIED BY '{}'",
        "My password is {}.", "密码：{}，谢谢", "aws configure set aws_secret_access_key {}",
    ],
)  # fmt: skip
def test_a_secret_in_text(text):
    assert stored(text.format(S)) == text.format("<key>")
    assert stored({"command": text.format(S)}) == {"command": text.format("<key>")}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("PWD=abc;", "PWD=<key>;"),
        ("Uid=a;Password=two words;x=1", "Uid=a;Password=<key>;x=1"),
        ('PASSWORD="two words" run', 'PASSWORD="<key>" run'),
        ("postgres://app:p@ss@db/x", "postgres://app:<key>@db/x"),
        ("postgres://app:ab/c+d9@db/x", "postgres://app:<key>@db/x"),
        ("Cookie: sid=abc; theme=dark", "Cookie: <key>"),
        ("my PIN is 4821, cvv 123", "my PIN is <key>, cvv <key>"),
        ("验证码是482913", "验证码是<key>"),
        ("pay GB82 WEST 1234 5698 7654 32 EUR 5", "pay <iban> EUR 5"),
        ("to de89370400440532013000.", "to <iban>."),
        ("FR14 2004 1010 0505 0001 3M02 606", "<iban>"),
        ("IBAN: DE00 1111 2222 3333 4444 55", "IBAN: <iban>"),
        ("收货人：张三，收货地址：示例市样本路9号", "收货人：<name>，收货地址：<address>"),
        ("book(first_name='Testa', street='9 Lane')",
         "book(first_name='<name>', street='<address>')"),
        (["login", "--password", S, "-v"], ["login", "--password", "<key>", "-v"]),
        ([["X-Api-Key", S]], [["X-Api-Key", "<key>"]]),
        ({"pin": 4821, "cvc": "007"}, {"pin": "<key>", "cvc": "<key>"}),
        ({"password": "13800138000"}, {"password": "<key>"}),
        ({"auth": ["svc", S]}, {"auth": ["svc", "<key>"]}),
        ({"iban": "XX00 1234"}, {"iban": "<iban>"}),
        ({"lastName": "Exampleton", "姓名": "张三"}, {"lastName": "<name>", "姓名": "<name>"}),
        ({"recipient": "Testa Exampleton"}, {"recipient": "<name>"}),
        ({"guests": [{"name": "Testa", "age": 9}]}, {"guests": [{"name": "<name>", "age": 9}]}),
        ({"name": {"first": "Testa"}}, {"name": {"first": "<name>"}}),
        ({"name": "Testa Exampleton", "dob": "x"}, {"name": "<name>", "dob": "x"}),
        ({"address": "9 Sample Lane", "地址": "样本路9号"},
         {"address": "<address>", "地址": "<address>"}),
        ({"address": {"line1": "Mill", "city": "Ely"}},
         {"address": {"line1": "<address>", "city": "Ely"}}),
        ({"caller_id": "13800138000"}, {"caller_id": "<phone>"}),
    ],
)  # fmt: skip
def test_other_spellings(given, expected):
    assert stored(given) == expected


@pytest.mark.parametrize(
    "phone",
    [
        "07700 900 125", "07700900125", "07700-900-125", "(020) 7946 0958", "+44 (0)20 7946 0958",
        "0044 20 7946 0958", "+44 (0) 7700 900125", "0491 570 156", "(02) 5550 1234",
        "030 23125000",
        "0171/3920012", "06.39.98.12.34", "090-1234-5678", "(11) 91234-5678", "202 555-0143",
        "138.0013.8000", "1380 013 8000", "138 001 38000", "0755 23456789", "+91 98765 43210",
        "+86-138-0013-8000", "+1 - 202 - 555 - 0143", "(202)-555-0143", "+852 5123 4567",
    ],
)  # fmt: skip
def test_phones_as_they_are_typed(phone):
    assert stored(f"ring {phone} after six") == "ring <phone> after six"


@pytest.mark.parametrize(
    "value",
    [
        {"user_id": 15000000001}, {"userId": "15000000001"}, {"id": 15000000001},
        {"token": "USDC"}, {"from_token": "wETH"}, {"token": "0x" + "a1" * 20},
        {"max_tokens": 100000},
        {"token": {"symbol": "USDC", "decimals": 6}}, {"next_page_token": "CAoQAA12"},
        {"name": "Blue kettle"}, {"hotel_name": "Grand Hotel"}, {"file_name": "a.txt"},
        {"name": "Grand Hotel", "city": "Ely"}, {"full_name": "octo/hello"},
        {"user_name": "mia_3668"},
        {"customer": "C1001"}, {"recipient": "support"}, {"address": "10.0.0.1:80"},
        {"wallet_address": "0x" + "a1" * 20}, {"boarding_pass": "BP1234"}, {"pass": True},
        {"pin": 13}, {"shipping": "1234"}, {"key": "user:1234"}, {"sort_key": "price"},
        {"cookie": "chocolate chip"}, {"auth": "oauth"}, {"author": "x1234"}, {"pwd": "/home/a"},
        {"candidate": "Refund Order"}, ["password", "email"], "PWD=/srv/shop/api",
        "mkdir -p build", "docker run -p 8080:80 web", "mysql -u root -p shop", "ssh -p 2222 host",
        "login --password $DB_PASSWORD", 'key = os.environ["API_KEY"]', "token = get_token()",
        "def login(password: str)", 'input("Password: ")', "token: USDC",
        "Reset password: click here",
        "tests/test_password.py::TestPassword::test_reset", "https://h:8080/users/@mia",
        "01.02.2026 14:05", "01-02-2026 1405", "05/01/2026 09", "00:00:05.123456789", "0.123456789",
        "GB00WEST12345698765432", "call_0123456789", "0123456789", "02134-1234",
        "the password must have 8 characters", "3 passed, 0 failed, pass=100%",
    ],
)  # fmt: skip
def test_ordinary_values_are_kept(value):
    assert stored(value) == value


def test_an_iban_has_one_mask_however_it_is_spaced():
    mask = Masker().text
    assert mask("GB82WEST12345698765432") == mask("gb82 west 1234 5698 7654 32")


@pytest.mark.parametrize("name", ["cvv", "pin", "password", "access_token"])
def test_a_secret_cannot_be_guessed_from_its_mask(name):
    mask = Masker({"pin": r"P-\d+"}).text
    for form in (f'{{{{"{name}": "{{}}"}}}}', f"{name}={{}}", "P-{}"):
        assert len({mask(form.format(number)) for number in range(100, 1000)}) == 1


@pytest.mark.parametrize(
    "spell", [repr, lambda value: json.dumps(value)[:-1], lambda value: json.dumps([value, 1e999])]
)
@pytest.mark.parametrize(
    ("value", "private"),
    [
        ({"address": "12 Main Street"}, "12 Main Street"),
        ({"passenger": "Ann Lee"}, "Ann Lee"),
        ({"customer": {"id": 7, "name": "Ann"}}, "Ann"),
        ({"name": "DB_PASSWORD", "value": "hunter"}, "hunter"),
        ({"password": ["hunter"]}, "hunter"),
    ],
)
def test_a_repr_and_broken_json_get_the_masks_that_json_gets(spell, value, private):
    value = value | {"item": {"name": "Blue kettle", "address": "10.0.0.1", "user": "u17"}}
    masked = Masker().text(spell(value))
    assert private not in masked
    assert masked == spell(Masker().value(value))
