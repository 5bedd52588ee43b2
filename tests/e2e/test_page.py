"""The web page, in headless Chromium."""

import json
import re
import ssl
import subprocess
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from selenium.webdriver import ActionChains, Keys

from browser import Browser
from harness import MIXED, Case, fixture, wait_for
from sender import Sender, start_live
from switches import Scheduler
from tracedat import Machine

MARKUP = "<img src=x onerror=alert(1)>"
SAMPLES = "s390x-perf-pipe.data.zst"
ROWS = ".split"
DROP = """
    const files = new DataTransfer();
    files.items.add(new File([Uint8Array.from(arguments[1])], arguments[0]));
    dispatchEvent(new DragEvent('drop', { dataTransfer: files, cancelable: true }));"""


class PerfettoStandIn(BaseHTTPRequestHandler):
    """It starts to listen late, as the real one does, and shows what it is sent."""

    PAGE = b"""<!doctype html><body><script>setTimeout(() => addEventListener('message', ({ data, source }) => {
        if (data === 'PING') return source.postMessage('PONG', '*');
        window.received = { ...data.perfetto, buffer: [...new Uint8Array(data.perfetto.buffer)] };
    }), 300)</script>"""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.PAGE)

    def log_message(self, *arguments):
        pass


def setUpModule():
    global browser, folder
    folder = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -keyout key -out cert"
    subprocess.run(making.split(), cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "cert", folder / "key")
    stand_in = ThreadingHTTPServer(("127.0.0.1", 0), PerfettoStandIn)
    stand_in.socket = tls.wrap_socket(stand_in.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=stand_in.serve_forever, daemon=True).start()
    browser = Browser({"ui.perfetto.dev": stand_in.server_port, "stand-in.test": stand_in.server_port})
    unittest.addModuleCleanup(browser.close)
    browser.driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
    browser.open("https://stand-in.test")
    assert "PONG" in browser.driver.page_source, "names do not lead to the stand-in"


class PageCase(Case):
    def setUp(self):
        super().setUp()
        self.addCleanup(browser.driver.get, "about:blank")
        self.addCleanup(lambda: self.assertEqual(browser.faults(), []))

    def visit(self, path="", **params):
        """As someone who is sent a link and has yet to sign in."""
        browser.open(f"{self.server.url}/#/{path}?{urlencode(params)}")
        browser.run("sessionStorage.clear(); dispatchEvent(new Event('hashchange'))")
        browser.sign_in(self.server.token)
        browser.find("nav a")

    def visit_trace(self, capture, tab="", **params):
        trace = self.server.upload(capture, name="capture")
        self.visit(f"traces/{trace['id']}/{tab}", **params)
        return trace

    def params(self):
        return dict(parse_qsl(browser.driver.current_url.partition("?")[2]))

    def wait_for_column(self, index, expected, place=ROWS):
        browser.wait(lambda: [row[index] for row in browser.rows(place)] == expected, f"the column {expected}")

    def hover(self, selector, fraction, text):
        """Moves to a point of the timeline's time until its tooltip has the text."""

        def tooltip():
            canvas = browser.find(selector)
            x = 64 + fraction * (canvas.size["width"] - 64) - canvas.size["width"] / 2
            ActionChains(browser.driver, duration=0).move_to_element_with_offset(canvas, x, 0).perform()
            return [tip for tip in browser.texts(".tooltip") if text in tip]

        browser.wait(tooltip, f"a tooltip with {text}")


def seconds(ns):
    return f"{ns // 10**9}.{ns % 10**9:09}"


class Serving(PageCase):
    def test_page_needs_no_token_and_allows_nothing_inline_or_foreign(self):
        response = self.server.request("GET", "/", headers={"Authorization": ""})
        policy = response.headers["Content-Security-Policy"]
        self.assertEqual(set(re.findall(r" (\S+)(?:;|$)", policy)), {"'none'", "'self'", "'script'"})
        self.assert_refused(404, "no file", self.server.request, "GET", "/assets/..%2Fadmin.token")
        self.visit()
        attempt = "try { document.body.innerHTML = '<b>' } catch (error) { return error.name }"
        self.assertEqual(browser.run(attempt), "TypeError")
        self.assertIn("TrustedHTML", browser.faults()[0])

    def test_wrong_token_is_refused_and_a_revoked_one_signs_out(self):
        reader = self.server.with_token("read")
        browser.open(self.server.url)
        browser.sign_in(reader.token[:4] + "0" * 48 + reader.token[52:])
        browser.find("form [role=alert]", "token")
        browser.sign_in(f" {reader.token} ")
        browser.find(".empty", "No traces yet")
        self.assertEqual((browser.run("return localStorage.length"), browser.driver.get_cookies()), (0, []))
        self.server.call("DELETE", f"/v1/tokens/{reader.grant['id']}")
        browser.click("nav a", "Fleet")
        browser.find("h1", "Sign in")

    def test_upload_prints_the_address_of_its_page(self):
        browser.open(self.server.client("upload", MIXED)[0].split()[-1])
        browser.sign_in(self.server.token)
        browser.find(".title", "16,791 events")


class TraceList(PageCase):
    def test_chosen_and_dropped_files_are_uploaded(self):
        self.visit()
        browser.find("[type=file]").send_keys(str(MIXED))
        browser.find(".toast", "16,791 events")
        browser.run(DROP, "dropped.dat", list(Machine().file(Machine().numbered([1, 2]))))
        browser.run(DROP, "notes.txt", list(b"not a capture at all"))
        browser.find(".toast .bad")
        self.wait_for_column(0, ["notes.txt", "dropped.dat", MIXED.name], "main")
        self.wait_for_column(1, ["failed", "ready", "ready"], "main")
        self.assertTrue(self.server.export(self.server.traces()[2]["id"]) == MIXED.read_bytes())

    def test_search_is_by_name_label_state_and_loss(self):
        machine = Machine()
        self.server.upload(machine.file(machine.numbered([1])), name="whole", label="branch=a,b")
        self.server.upload(machine.file(machine.ring([(5, machine.sample(1))], lost=3)), name="lossy")
        sender = start_live(self.server, machine, name="running")
        sender.sync()
        self.visit()
        browser.click("a.label")
        self.wait_for_column(0, ["whole"], "main")
        browser.type("[name=search]", "oss")
        self.wait_for_column(0, ["lossy"], "main")
        browser.type("[name=search]", "")
        self.wait_for_column(0, ["running", "lossy", "whole"], "main")
        browser.click("[name=loss] option", "Complete")
        self.wait_for_column(0, ["running", "whole"], "main")
        browser.click("[name=state] option", "Live")
        self.wait_for_column(0, ["running"], "main")
        sender.close()


class Events(PageCase):
    def test_filter_narrows_the_table_and_a_bad_one_says_why(self):
        where = "bytes_req > 1000 && cpu == 1"
        trace = self.visit_trace(MIXED.read_bytes(), "events")
        expected = [seconds(event["ts"]) for event in self.server.events(trace["id"], where=where)]
        browser.press("/", where, Keys.ENTER)
        self.assertGreater(len(expected), 100)

        def scrolled_to_the_end():
            browser.run("document.querySelector('.split .scroll').scrollTop = 1e6")
            return f"{len(expected)} events." in browser.texts(".edge")

        browser.wait(scrolled_to_the_end, "all pages")
        self.wait_for_column(0, expected)
        browser.type("[name=where]", "bytes_rec > 1")
        browser.find("[role=alert]", 'did you mean "bytes_req"')

    def test_64_bit_values_stay_exact_in_rows_details_links_and_sql(self):
        machine, ts = Machine(), 2**60 + 1
        values = [(-(2**63) + 1, 2**64 - 1), (2**53 + 1, 2**64 - 2)]
        self.visit_trace(machine.file(machine.ring((ts + i, machine.sample(*v)) for i, v in enumerate(values))))
        self.wait_for_column(0, [seconds(ts), seconds(ts + 1)])
        self.wait_for_column(4, [f"number={number} big={big} word=" for number, big in values])
        browser.find(f"{ROWS} tbody").send_keys(Keys.DOWN, Keys.DOWN, Keys.ENTER)
        browser.find(".details", str(2**53 + 1))
        self.assertEqual(self.params()["at"], str(ts + 1))
        browser.click(".details a", str(2**64 - 2))
        self.wait_for_column(0, [seconds(ts + 1)])
        browser.click(".tabs a", "SQL")
        browser.type("textarea", "SELECT big FROM sample ORDER BY ts", Keys.CONTROL + Keys.ENTER)
        self.wait_for_column(0, [str(big) for _, big in values], ".answer")

    def test_live_trace_is_followed_until_it_ends(self):
        machine = Machine()
        sender = start_live(self.server, machine)
        sender.sync()
        self.visit(f"traces/{sender.id}/events")
        browser.find(".empty", "Waiting for the first events")
        sender.ring(0, machine.numbered([1]))
        sender.watermark(15)
        browser.click("button", "Follow")
        browser.find(".badge", "following")
        self.wait_for_column(0, [seconds(10)])
        sender.ring(0, machine.ring([(20, machine.sample(2))], lost=4) + machine.numbered(range(3, 1001)))
        sender.watermark(20000)
        self.wait_for_column(0, [seconds(10 * number) for number in range(701, 1001)])
        browser.find(".notice", "4 events are missing")
        self.server.kill()
        self.server.start()
        sender = Sender(self.server, sender.trace)
        sender.ring(1, machine.numbered([2001]))
        sender.watermark(30000)
        self.wait_for_column(0, [seconds(10 * number) for number in (*range(702, 1001), 2001)])
        sender.close()
        browser.find(".edge", "The recording has ended")
        browser.find(".title .badge", "ready")

    def test_downloads_are_what_the_api_gives(self):
        trace = self.visit_trace(MIXED.read_bytes(), "events", type="kmalloc")
        chosen = self.server.stream(trace["id"], format="csv", type="kmalloc").read()
        for title, name, content in [("Original", "capture.dat", MIXED.read_bytes()), ("CSV", "capture.csv", chosen)]:
            browser.click("summary", "Download")
            browser.click(".menu button", title)
            wait_for(lambda: (folder / name).exists() and (folder / name).read_bytes() == content, name)

    def test_perfetto_is_handed_the_chosen_events(self):
        trace = self.visit_trace(MIXED.read_bytes(), type="sched:*")
        path, driver = f"/v1/traces/{trace['id']}/export", browser.driver
        expected = self.server.request("GET", path, format="perfetto", type="sched:*").read()
        browser.click("button", "Open in Perfetto")
        ours = driver.current_window_handle
        driver.switch_to.window(wait_for(lambda: set(driver.window_handles) - {ours}, "a tab").pop())
        self.addCleanup(driver.switch_to.window, ours)
        self.addCleanup(driver.close)
        received = wait_for(lambda: browser.run("return window.received"), "the trace")
        self.assertTrue((received["title"], bytes(received["buffer"])) == ("capture", expected))


class Timeline(PageCase):
    def test_zoom_narrows_the_table_and_the_address_brings_it_back(self):
        machine = Scheduler({11: "one", 12: "two"})
        turns = machine.turns(*((10**6 * (1 + turn), 11 + turn % 2) for turn in range(17)))
        self.visit_trace(machine.file(machine.ring(turns)))
        self.hover(".lanes", 1.5 / 16, "two 12 ran for 1 ms")
        browser.press("ww", "a")
        in_view = [seconds(ms * 10**6) for ms in (7, 8, 9, 10)]
        self.wait_for_column(0, in_view)
        browser.open(browser.driver.current_url)
        self.wait_for_column(0, in_view)
        self.hover(".lanes", 1 / 4, "one 11 ran for 1 ms")

        lanes, head = browser.find(".lanes"), browser.find(".head")
        quarter = (head.size["width"] - 64) / 4
        ActionChains(browser.driver, duration=0).drag_and_drop_by_offset(lanes, -quarter, 0).perform()
        self.wait_for_column(0, [seconds(ms * 10**6) for ms in (8, 9, 10, 11)])
        ActionChains(browser.driver, duration=0).drag_and_drop_by_offset(head, quarter, 0).perform()
        self.wait_for_column(0, [seconds(10**7)])
        browser.click("button.chip")
        self.wait_for_column(0, [seconds(ts) for ts, _ in turns])

    def test_bad_filter_says_why_and_can_be_mended(self):
        machine = Machine()
        self.visit_trace(machine.file(machine.numbered([1, 2], step=10**14)), where="numbre == 2")
        browser.find(".events [role=alert]", 'did you mean "number"')
        browser.wait(lambda: not browser.count("[aria-busy]"), "the timeline to give up")
        browser.type("[name=where]", "number == 2")
        self.wait_for_column(0, [seconds(2 * 10**14)])
        self.hover(".head", 1 / 2, "0 events")

    def test_lost_time_is_marked(self):
        machine = Scheduler({11: "one"})
        before, after = machine.turns((1000, 11), (4000, 0)), machine.turns((6000, 11), (9000, 0))
        self.visit_trace(machine.file(machine.ring(before) + machine.ring(after, lost=9)))
        self.hover(".lanes", 1 / 2, "Events are missing here")
        browser.find(".notice", "9 events are missing (ring overrun)")
        color = """const lanes = document.querySelector('.lanes');
                   return lanes.getContext('2d').getImageData(lanes.width / 2 + 32, 20, 1, 1).data"""
        red, green, blue, _ = browser.run(color)
        self.assertGreater(red, max(green, blue) + 20)


class Analyses(PageCase):
    def test_flame_graph_zooms_and_searches(self):
        trace = self.visit_trace(fixture(SAMPLES), "flame")
        report = self.server.call("POST", "/v1/reports/flame", {"traces": trace["id"]})
        stacks = next(table["rows"] for table in report["tables"] if table["name"] == "stacks")
        heaviest = stacks[0][0].split(";")
        matching = sum(weight for stack, _, weight in stacks if heaviest[-1].lower() in stack.lower())
        share = f"{100 * matching / sum(weight for _, _, weight in stacks):.1f}%"
        browser.type("[name=find]", heaviest[-1], "")
        browser.find(".flame-bar", f"{share} matches")
        everything = browser.count(".flames button")
        browser.click(".flames button", heaviest[0])
        browser.press(Keys.DOWN, Keys.ENTER)
        zoomed = browser.texts(".flames button")
        browser.open(browser.driver.current_url)
        browser.find(".flame-bar", f"{share} matches")
        self.assertEqual(
            (browser.texts(".flames .above"), browser.texts(".flames button")), (["all", heaviest[0]], zoomed)
        )
        browser.click("button", "Zoom out")
        self.assertEqual(browser.count(".flames button"), everything)

    def waits(self, *lengths, name="sleeper"):
        machine, events = Scheduler({11: name}), []
        for start, length in zip(range(10**6, 10**9, 10**6), lengths):
            events += [(start, machine.waking(11)), *machine.turns((start + length, 11), (start + 900_000, 0))]
        return machine.file(machine.ring(events))

    def test_histogram_leads_to_the_worst_waits_and_those_to_the_timeline(self):
        self.visit_trace(self.waits(1100, 500_000, 1200, 9000), "latency")
        self.wait_for_column(0, ["500 µs", "9 µs", "1.2 µs", "1.1 µs"], ".worst")
        browser.click(".histogram a")
        self.wait_for_column(0, ["1.2 µs", "1.1 µs"], ".worst")
        browser.click(".worst tbody tr")
        self.wait_for_column(3, ["sched:sched_waking", "sched:sched_switch"])
        self.assertEqual(self.params()["mark"], "3000000..3001200")
        browser.click(".tabs a", "Flame graph")
        browser.find(".empty", "perf record -g")

    def test_comparison_shows_the_change_for_an_average_run(self):
        for name in ("a", "b"):
            self.server.upload(self.waits(1000, 1000), name=name, label="branch=main")
        self.visit_trace(self.waits(1500, 1500))
        browser.click("button", "Compare")
        browser.type("[name=base]", "branch=main")
        browser.find(".types")
        browser.click("[name=of] option", "Run-queue waits")
        expected = [["sleeper", "2", "2", "0%"] + ["1 µs", "1.5 µs", "+50%"] * 2]
        browser.wait(lambda: browser.rows(".groups") == expected, expected)

    def test_markup_in_a_trace_is_text_in_every_view(self):
        trace = self.server.upload(self.waits(5000, name=MARKUP), name=MARKUP, host=MARKUP, label=f"k={MARKUP}")["id"]
        views = {
            "traces": "td.name",
            f"traces/{trace}/summary": ".facts",
            f"traces/{trace}/events?at=1005000": ".details",
            f"traces/{trace}/cpu": ".groups",
            f"traces/{trace}/latency": ".worst",
            f"traces/{trace}/flame?mode=off-cpu": "h1",
            f"traces/{trace}/events?{urlencode({'type': MARKUP})}": "[role=alert]",
            "sql?sql=SELECT+next_comm+FROM+sched_switch": ".answer",
            f"compare?base={trace}&new={trace}&of=cpu": ".groups",
            f"traces/{trace}/timeline": ROWS,
        }
        self.visit()
        for view, place in views.items():
            browser.driver.get(f"{self.server.url}/#/{view}")
            browser.find(place, MARKUP)
            self.assertEqual(browser.count("img"), 1, view)
        self.hover(".lanes", 1 / 2, f"{MARKUP} 11")
        self.assertEqual(browser.count("img"), 1)


class Fleet(PageCase):
    def enrol(self, name, **health):
        """Returns a function that sends the agent's heartbeat, and gives its orders."""
        token = self.server.call("POST", "/v1/fleet/agents", {"name": name})["token"]

        def heartbeat(**progress):
            body = {"health": {"spool_max_bytes": 1000, **health}, "progress": progress}
            answer = self.server.request("POST", "/v1/fleet/heartbeat", body, {"Authorization": f"Bearer {token}"})
            return json.load(answer)["orders"]

        heartbeat()
        return heartbeat

    def test_agents_show_their_health_and_are_told_to_record_and_to_snapshot(self):
        database = self.enrol("db-1", labels={"service": "db"}, kernel=MARKUP)
        web = self.enrol("web-1", labels={"service": "web"}, spool_bytes=990)
        self.visit("fleet")
        self.wait_for_column(1, ["online", "behind"], ".agents")
        self.wait_for_column(3, [MARKUP, ""], ".agents")
        browser.click("a.label", "service=db")
        self.wait_for_column(0, ["db-1"], ".agents")

        browser.click("main button", "Record")
        browser.click("dialog option", "Keep the last")
        browser.type("dialog [name=time]", "soon")
        browser.find("dialog [role=alert]")
        browser.type("dialog [name=time]", "10s")
        (flight,) = wait_for(database, "the order")
        self.assertEqual((flight["presets"], flight["keep"], web()), (["sched"], "10s", []))
        database(**{flight["id"]: {"state": "armed"}})
        browser.find(".orders", "1 armed")

        browser.click("main button", "Snapshot")
        browser.type("dialog [name=reason]", "a stall")
        self.wait_for_column(3, ["a stall", "sched, the last 10s"], ".orders")
        browser.click(".orders tr:last-child button", "Stop")
        browser.find(".orders tr:last-child", "ended")
        self.assertEqual(self.server.call("GET", f"/v1/fleet/orders/{flight['id']}")["state"], "ended")
