from playwright.sync_api import expect

from likecase.search.options import METHODS, OPTIONS
from tests.web.browser import expect_hits


def test_the_route_and_the_schema_hold_the_whole_registry(empty, serve):
    api = serve(empty).api
    listed = api.get("methods").json()
    assert [method["name"] for method in listed["methods"]] == list(METHODS)
    assert {option["name"]: option for option in listed["options"]}["clusters"] == {
        "name": "clusters",
        "title": "Clusters",
        "help": OPTIONS["clusters"].help,
        "kind": "integer",
        "default": None,
        "choices": [],
        "minimum": 1,
        "methods": ["mean"],
    }
    schemas = api.get(api.base_url.join("/openapi.json")).json()["components"]["schemas"]
    fields = schemas["FederatedSearchRequest"]["properties"]
    assert all(fields[name]["description"] for name in OPTIONS)
    assert fields["method"]["anyOf"][0]["enum"] == list(METHODS)


def test_the_page_offers_each_method_with_its_own_options(archive, visit):
    page = visit(archive, "#search?image=4&patients=all")
    menu = page.get_by_label("Method")
    expect(menu.locator("option")).to_have_text(["Automatic", "Whole image", "Mean value", "Shape"])
    expect(page.get_by_label("Clusters")).to_have_count(0)
    menu.select_option("mean")
    expect_hits(page, archive.search(4, k=24, method="mean"))
    page.get_by_label("One cluster").check()
    expect_hits(page, archive.search(4, k=24, method="mean", single_cluster=True))
    page.get_by_label("Clusters").fill("9")
    page.keyboard.press("Enter")
    expect_hits(page, archive.search(4, k=24, method="mean", single_cluster=True, clusters=9))

    archive.segment([1, 4, 7, 10])
    menu.select_option("shape")
    expect(page.get_by_label("Clusters")).to_have_count(0)
    page.get_by_label("Weights").fill("0.25, 0, 0, 0, 0, 0, 0, .75")
    page.keyboard.press("Enter")
    weights = [0.25, 0, 0, 0, 0, 0, 0, 0.75]
    expect_hits(page, archive.search(4, k=24, method="shape", weights=weights))
