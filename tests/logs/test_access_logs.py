"""The logs of web servers, CDNs and load balancers."""

import gzip

import pytest

import trailchain as tc

BROWSER = "Mozilla/5.0 (Linux; Android 10; CUBOT_X30)"


def request(minute, target, status=200, agent=BROWSER, address="192.0.2.1", referrer="-", rest=""):
    line = f'{address} - - [01/Mar/2024:10:{minute:02}:00 +0100] "{target}" {status} 512'
    return line + (f' "{referrer}" "{agent}"' if agent else "") + rest + "\n"


def view(minute, page, **fields):
    return request(minute, f"GET {page} HTTP/1.1", **fields)


def test_access_logs(read, write):
    lines = [
        view(1, "/cart?id=1.css", referrer="https://shop.example/home?from=mail"),
        request(0, "GET /home?from=mail HTTP/2.0", 304, referrer="https://search.example/"),
        view(0, "/style.CSS?v=2"),
        view(2, "/gone", status=404),
        request(2, "-", 408),
        request(2, "\\x16\\x03\\x01", 400),
        view(3, "/home", agent="Mozilla/5.0 (compatible; Googlebot/2.1)"),
        request(3, "HEAD /home HTTP/1.1"),
        view(3, "/other", agent='A \\"quoted\\" browser'),
        view(4, "/common", agent=None, address="2001:db8::1"),
        "shop.example:443 " + view(5, "/pay", rest=' "-" 0.012'),
        view(36, "/later"),
    ]
    file = write("".join(lines), "access.log.1")
    log = read(file)
    assert log.trails == ["/common", "/home /cart /pay", "/later", "/other"]
    assert log.dropped == {"asset": 1, "bot": 1, "error": 1, "no request": 2, "not a page view": 1}
    assert (log.account.first_time, log.read.plan.shaping()) == ("2024-03-01T09:00:00Z", {"gap": "30m"})
    assert read(file, gap="1h", where="page != '/pay'").trails == ["/common", "/home /cart /later", "/other"]
    assert read(file, referrer="referrer").trails == ["/common", "/home /cart", "/later", "/other", "/pay"]


def test_only_page_views_count_unless_the_state_has_the_method(read, write):
    calls = [("GET /a", 308), ("GET /a/", 200), ("POST /a/", 200), ("POST /a/", 303), ("GET /live", 101)]
    calls += [("GET /ping", 204), ("GET /api/cart", 200), ("GET /me.json?v=1", 304), ("GET /docs/api/", 304)]
    file = write("".join(request(minute, *call) for minute, call in enumerate([*calls, ("GET /a.js", 200)])))
    log = read(file)
    assert log.trails == ["/a/ /docs/api/"]
    assert log.dropped == {"redirect": 2, "not a page view": 3, "API call": 2, "asset": 1}
    assert read(file, state="method || page").account.events == len(calls)


def test_bots_are_known_by_their_agents(read, write):
    bots = ["GoogleOther", "ELB-HealthChecker/2.0", "curl/8.1", "curl/7.64", "Mozilla/5.0 (compatible; NewBot/3)"]
    people = [BROWSER, "-", "Mozilla/5.0 (iPhone; CPU iPhone OS 17_0 like Mac OS X) Mobile/15E148 Instagram 300.0"]
    log = read(write("".join(view(0, "/", agent=agent) for agent in bots + people)))
    assert (log.account.trails, log.dropped) == (len(people), {"bot": len(bots)})


@pytest.mark.parametrize("clients", [("203.0.113.1", "203.0.113.2"), ("2001:db8::1", "2001:db8::2")])
@pytest.mark.parametrize(
    ("address", "rest"),
    [
        ("{}, 10.0.0.1", ""),
        ("{}, 198.51.100.7, 198.51.100.8, 10.0.0.1", ""),
        ("{},10.0.0.1", ""),
        ("shop.example:443 {}, 198.51.100.7, 10.0.0.1", ""),
        ("{}, 198.51.100.7 10.0.0.1", ""),
        ("{} 10.0.0.1", ""),
        ("10.0.0.1 {}", ""),
        ("- {}", ""),
        ("10.0.0.1", ' "{}"'),
        ("10.0.0.1", ' 0.012 "{}, 198.51.100.7, 198.51.100.8" TLSv1.3'),
        ("10.0.0.1", ' "unknown, {}"'),
        ("10.0.0.1", ' upstream=10.0.0.9 xff="{}"'),
        ("{}", ' "-" "10.0.0.9:8080"'),
    ],
)
def test_the_visitor_is_the_client_behind_any_proxies(read, write, clients, address, rest):
    visits = [(client, page) for page in ("/a", "/b") for client in clients]
    lines = [view(0, page, address=address.format(client), rest=rest.format(client)) for client, page in visits]
    log = read(write("".join(lines)), user="address")
    assert log.trails == ["/a /b"] * 2
    assert log.column("user_id")["/a /b"] in clients


def test_a_servers_own_address_is_no_visitor(read, write):
    lines = [view(0, "/", address=f"192.0.2.{number}", rest=' "10.0.0.9"') for number in range(20)]
    assert read(write("".join(lines))).account.trails == 20


def test_each_site_has_its_own_pages(read, write):
    visit = [("shop.example:443", "/", "-"), ("Blog.example:80", "/", "https://www.shop.example/?a")]
    visit += [("www.shop.example:443", "/", "http://blog.example")]
    lines = [f"{host} " + view(minute, page, referrer=before) for minute, (host, page, before) in enumerate(visit)]
    file, wanted = write("".join(lines)), ["shop.example/ blog.example/ shop.example/"]
    assert read(file).trails == read(file, referrer="referrer").trails == wanted
    assert read(file, state="page", where="host = 'shop.example'").trails == ["/ /"]
    one_site = write(lines[0], "day2.log")
    assert read(one_site).trails == ["/"]
    assert tc.fit(file, method="fixed", order=0, smoothing="none").score(one_site).bits_per_step < 2


@pytest.mark.parametrize("place", [0, 70])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_up_to_one_line_in_a_hundred_may_be_unreadable(read, refusal, write, caplog, place, end):
    lines, broken = [view(0, "/")] * 99, view(1, "/cut")[:-9] + "\n"
    text = "".join([*lines[:place], "\n", broken, *lines[place:]]).replace("\n", end)
    assert read(write(text, "b.log")).dropped == {"unreadable access log line": 1}
    assert f"b.log, line {place + 2}: '192.0.2.1 - - [01/Mar/2024:10:01" in caplog.text
    files = [write(view(0, "/").replace("\n", end), "a.log"), write(text + broken.replace("\n", end), "b.log")]
    assert f"b.log, line {place + 2}: Cannot read the access log line" in refusal(files)
    assert read(files, skip_bad_rows=True).dropped == {"unreadable access log line": 2}


def test_a_crash_or_a_rotation_leaves_a_log_readable(read, write):
    text = "\0" * 300 + view(0, "/") * 200 + view(1, "/cut")[:25] + view(2, "/")
    log = read(write(text))
    assert (log.account.events, log.dropped) == (200, {"unreadable access log line": 1})


IIS = """#Software: Microsoft Internet Information Services 10.0
#Date: 2024-05-01 09:00:00
#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) cs(Cookie) sc-status
2024-05-01 09:00:00 10.0.0.1 GET /home - fe80::1%4 Mozilla/5.0+(Windows) id=1 200
2024-05-01 09:00:01 10.0.0.1 GET /WebResource.axd d=1 fe80::1%4 Mozilla/5.0+(Windows) id=1 200
2024-05-01 09:00:02 10.0.0.1 GET /home - 192.0.2.9 Screaming+Frog+SEO+Spider/19 - 200
#Date: 2024-05-01 09:05:00
#Fields: time c-ip sc-status cs-uri-stem cs(User-Agent) X-Forwarded-For cs(Cookie)
09:05:00 fe80::1%4 304 /list "Mozilla/5.0 (Windows)" - id=1
09:05:01 10.0.0.2 200 /a Mozilla/5.0+(Windows) 203.0.113.1:50123,+10.0.0.3 id=2
09:05:02 10.0.0.4 200 /b Mozilla/5.0+(Windows) 203.0.113.1:50124 id=1
"""


def test_iis_logs_may_change_their_fields(read, refusal, write):
    file = write(IIS.replace("\n", "\r\n"), "u_ex240501.log")
    log = read(file)
    assert (log.trails, log.dropped) == (["/a /b", "/home /list"], {"asset": 1, "bot": 1})
    assert read(file, user="cs(Cookie)").trails == ["/a", "/home /list /b"]
    assert "line 12: Cannot read the access log line" in refusal(write(IIS + "09:05:03 10.0.0.4 200\n"))


def test_cloudfront_logs(read, write, tmp_path):
    head = "#Version: 1.0\n#Fields: date time c-ip cs-method cs(Host) cs-uri-stem sc-status cs(User-Agent) "
    head += "x-host-header x-forwarded-for sc-content-type\n"
    calls = [("/b", "200", "text/html"), ("/cart", "200", "application/json"), ("/logo", "200", "image/png")]
    for second, (page, status, kind) in enumerate([("/a", "304", "-"), *calls, ("/left", "000", "-")]):
        cells = ["2024-05-01", f"09:00:0{second}", "2001:db8::1", "GET", f"d{second}.cloudfront.net", page, status]
        line = "\t".join([*cells, "Mozilla/5.0%20(X11)", "shop.example", "-", kind])
        write(gzip.compress(f"{head}{line}\n".encode()), f"E2.2024-05-01-09.{9 - second}.gz")
    log = read(tmp_path)
    assert (log.trails, log.dropped) == (["/a /b"], {"API call": 1, "asset": 1, "error": 1})


@pytest.mark.parametrize("client", ["192.0.2.1", "2001:db8::1", "[2001:db8::1]"])
@pytest.mark.parametrize("kind", ["h2 ", ""])
def test_load_balancer_logs(read, write, tmp_path, client, kind):
    calls = [("GET http://shop.example:80/a HTTP/1.1", "- -1 -1 -1 301 -"), ("- - - ", "- -1 -1 -1 400 -")]
    calls += [(f"GET https://shop.example:443/{page} HTTP/2.0", "10.0.0.1:80 0.0 0.1 0.0 200 200") for page in "ab"]
    lines = [
        f'{kind}2024-05-01T09:00:0{n}.000123Z app/shop/1 {client}:500{n} {answer} 1 2 "{call}" "{BROWSER}" - - "-" 0\n'
        for n, (call, answer) in enumerate(calls)
    ]
    write(gzip.compress("".join(lines).encode()), "2024/05/01/shop.log.gz")
    write("Enable AccessLog for ELB", "ELBAccessLogTestFile")
    log = read(tmp_path)
    assert (log.trails, log.dropped) == (["/a /b"], {"redirect": 1, "no request": 1})


@pytest.mark.parametrize(
    ("address", "rest"),
    [
        ("{client}", " 0.012 10.0.1.{n}"),
        ("{client}", ' "198.51.100.1:443"'),
        ("10.0.0.1", ' "10.0.1.{n}" "{client}"'),
        ("10.0.0.1", ' "{client}:50{n}"'),
        ("172.68.{n}.{user}", ' "{client}"'),
        ("172.68.{n}.{user} {client}", ""),
        ("{client} 172.68.{n}.{user}", ""),
    ],
)
def test_clients_are_told_from_servers_and_proxies(read, write, address, rest):
    calls = [{"n": n, "user": user, "client": f"{user}.2.3.4"} for n in range(12) for user in range(20, 40)]
    lines = [view(call["n"], "/a", address=address.format(**call), rest=rest.format(**call)) for call in calls]
    assert read(write("".join(lines), "access.log")).lists == [["/a"] * 12] * 20
