"""What visitors do, for the tests of several servers."""

import ssl

from playwright.sync_api import expect

HOSTILE = "<img src=x onerror=alert(1)> $$x$$ @{x} =1+1"

SALES = "\n".join(
    [
        "stock,shop,junk,sold",
        *(f"{n % 7},{'ab'[n % 2]},{n % 3},{n % 7 * 2.5 + n % 2}" for n in range(70)),
    ]
).encode()


def drop(page, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)


def train_on_sales(page):
    drop(page, "sales.csv", SALES)
    expect(page.get_by_role("combobox", name="Predict")).to_have_value("sold")
    page.get_by_role("button", name="Train and open").click()
    expect(page.get_by_role("slider", name="stock")).to_be_visible()


def open_menu(page):
    page.get_by_role("button", name="Model", exact=True).click()
    return page.get_by_role("dialog", name="Model")


def alert(page, words):
    return page.get_by_role("alert").filter(has_text=words)


def move_to_end(page, name):
    """Move a slider, wait until the address has it, and return its new text."""
    slider = page.get_by_role("slider", name=name)
    before = slider.get_attribute("aria-valuetext")
    address = page.url
    slider.press("End")
    expect(slider).not_to_have_attribute("aria-valuetext", before)
    expect(page).not_to_have_url(address)
    return slider.get_attribute("aria-valuetext")


def any_certificate():
    """For the tests' own nginx, whose certificate is made on the spot."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
