"""Headless Chromium, which can reach nothing but loopback, and the ways that a test looks at a page."""

import os
import shutil

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from harness import wait_for

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --no-proxy-server
           --disable-component-update --disable-sync --disable-dev-shm-usage --ignore-certificate-errors
           --window-size=1360,900""".split()


class Browser:
    def __init__(self, hosts=None):
        """`hosts` maps a name to the loopback port that stands in for it."""
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        rules = [f"MAP {name} 127.0.0.1:{port}" for name, port in (hosts or {}).items()]
        rules += ["MAP * ~NOTFOUND", "EXCLUDE 127.0.0.1"]
        for flag in [*FLAGS, f"--host-resolver-rules={','.join(rules)}"] + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        self.run = self.driver.execute_script

    def close(self):
        self.driver.quit()

    def open(self, url):
        """Loads the page afresh, as a pasted link does."""
        self.driver.get("about:blank")
        self.driver.get(url)

    def sign_in(self, token):
        self.type("[name=token]", token)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(each => each.innerText)", selector)

    def rows(self, selector="main"):
        return [row.split("\t") for row in self.texts(f"{selector} tbody tr")]

    def wait(self, condition, what):
        try:
            return wait_for(condition, what)
        except AssertionError as error:
            raise AssertionError(f"{error}; the page says: {self.texts('body')[0][:2000]} {self.faults()}") from None

    def find(self, selector, text=""):
        """The first element that has the text, once there is one and the view is no longer being replaced."""
        script = """return !document.querySelector('main[aria-busy]') &&
            [...document.querySelectorAll(arguments[0])].find(each => each.textContent.includes(arguments[1]))"""
        return self.wait(lambda: self.run(script, selector, text), f"{selector} {text}")

    def act(self, selector, text, action):
        """Tries again if the page has just replaced the element."""
        while True:
            try:
                return action(self.find(selector, text))
            except StaleElementReferenceException:
                pass

    def click(self, selector, text=""):
        self.act(selector, text, lambda element: element.click())

    def type(self, selector, text, then=Keys.ENTER):
        self.act(selector, "", lambda field: field.send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, text, then))

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def count(self, selector):
        return len(self.driver.find_elements(By.CSS_SELECTOR, selector))

    def faults(self):
        """Exceptions and breaches of the content security policy since the last call. A refused request is neither."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]
