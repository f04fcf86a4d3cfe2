import pytest

from forecast.errors import InputError
from jobs.workspace import Workspace
from tests.services.site import open_site, write_boundaries

HUB = '[[imagery]]\nsource = "sentinel_hub"\n'


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('[[stations]]\nsource = "meteostats"', r"stations\[1\].*Did you mean 'meteostat'"),
        ('[[stations]]\nsource = "iem"\nyears = -1', r"stations\[1\].years is -1"),
        ('[[stations]]\nsource = "iem"\npath = "a.csv"', "'path' is not a setting here"),
        ('[[stations]]\nsource = "iem"\n' * 2, "lists iem twice"),
        ('[[forecasts]]\nsource = "open_meteo"\nurl = "http://localhost?apikey=1"', "environment"),
        ('[[imagery]]\npath = "nowhere"', "does not exist"),
        (HUB + 'url = "https://localhost"', "Set both"),
        (HUB + 'url = "http://hub.invalid"\ntoken_url = "http://hub.invalid"', "unencrypted"),
    ],
)
def test_a_bad_entry_gets_one_clear_message(tmp_path, entry, message):
    with pytest.raises(InputError, match=message):
        open_site(tmp_path, entry)


def test_sentinel_hubs_host_sets_both_addresses(tmp_path):
    for host, domain in (("copernicus", "copernicus.eu/"), ("commercial", "sentinel-hub.com/")):
        (entry,) = open_site(tmp_path, f'{HUB}host = "{host}"').settings.imagery
        assert (domain in f"{entry.url}/", domain in entry.token_url) == (True, True)


def test_a_paid_key_moves_to_the_customers_host(tmp_path, monkeypatch):
    monkeypatch.setenv("OPEN_METEO_API_KEY", "paid")
    (entry,) = open_site(tmp_path, '[[forecasts]]\nsource = "open_meteo"').settings.forecasts
    assert entry.address == "https://customer-ensemble-api.open-meteo.com"


def test_init_keeps_the_users_text_and_files(tmp_path, phytocast):
    settings, boundaries = tmp_path / "new" / "phytocast.toml", write_boundaries(tmp_path)
    name = 'São "João" \\ {x}\n[mail]'
    crop = "--kind", "spring_wheat", "--sowing", "06-20"

    refused = phytocast("-c", settings, "init", boundaries, "--sowing", "20 June")
    assert (refused.status, "crop.sowing" in refused.err, settings.exists()) == (1, True, False)

    assert phytocast("-c", settings, "init", boundaries, "--name", name, *crop).status == 0
    written, own = settings.read_bytes(), Workspace.open(settings).settings
    assert (own.region.name, own.crop.sowing, own.crop_is_a_guess) == (name, (6, 20), False)

    assert "exists already" in phytocast("-c", settings, "init", boundaries).err
    assert settings.read_bytes() == written


def test_check_describes_the_reference_set_up(real_data, phytocast, tmp_path):
    settings = real_data / "rio-grande-do-sul" / "phytocast.toml"
    said = phytocast("-c", settings, "--home", tmp_path, "check").out
    for fact in ("districts 26", "daily.csv.gz: 95", "Surveys of fhb: 125", "No weather forecast"):
        assert fact in said
