"""Helpers for the tests of --html."""

import re

import pytest

UNITS = {"ns": 1, "µs": 1e3, "us": 1e3, "ms": 1e6, "s": 1e9}
IN_BOTH = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)


def nanoseconds(text):
    number, unit = text.split()[-2:]
    return float(number) * UNITS[unit]


def number(text):
    return int(text.replace(",", ""))


def selected(browser):
    return number(re.match(r"#([\d,]+)", browser.text("#outlier-headline"))[1])


def in_view(browser):
    return number(browser.text("#in-view").split()[0])


def place_of(browser, selector):
    return browser.evaluate("arguments[0].getBoundingClientRect().toJSON()",
                            browser.element(selector))


def click(browser, section, tag, text):
    browser.driver.find_element("xpath", f"//*[@id='{section}']//{tag}[contains(., '{text}')]"
                                ).click()
    browser.settle()
