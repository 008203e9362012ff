import logging
import os
import shutil

import pytest


@pytest.fixture(autouse=True)
def assert_no_report_warnings(caplog):
    """Fail the test if a report logged a warning, which is the only sign that it skipped a part."""
    yield
    records = caplog.get_records("setup") + caplog.get_records("call")
    assert not [
        record.getMessage()
        for record in records
        if record.name.startswith("sim.report") and record.levelno >= logging.WARNING
    ]


@pytest.fixture(scope="session")
def browser():
    """Yield a headless Chromium without network access."""
    chromium_path, driver_path = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium_path and driver_path):
        message = "chromium and chromedriver are not installed"
        if os.environ.get("CI"):
            pytest.fail(message)
        pytest.skip(message)
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium_path
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver_path)) as web_driver:
        web_driver.set_network_conditions(offline=True, latency=0, throughput=0)
        yield web_driver
