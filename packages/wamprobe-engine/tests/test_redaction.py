"""What must not be published goes, and what identifies a model stays. Every value is made up."""

import json
import time

import pytest

from wamprobe.plugin import scrub

COMMIT = "9fceb02d0ae598e95dc970b74767f19372d61af8"
SHA256 = "5e884898da28047151d0e56f8dc6292773603d0d6aabbdd62a11ef721d1542d8"


@pytest.mark.parametrize(
    "value",
    [
        "curl -H 'Authorization: Basic quince==' x",
        "Proxy-Authorization: Api-Key quince",
        "sent Bearer quince.pie",
        "python train.py --hf-token quince --lr 3",
        "python train.py --lr 3 --api_key=quince",
        "WANDB_API_KEY=quince python train.py",
        "lr=3 password='two quince' seed=1",
        "login failed (password: quince)",
        '{"accessToken": "quince", "n": 2}',
        json.dumps(json.dumps({"secret": "quince"})),
        str({"client_secret": "quince"}),
        "Server=db;Uid=me;Pwd=quince;",
        "me:quince@db/x",
        "rsync quince@gpu7:runs/a .",
        "https://example.org/quince?x=1",
        "-----BEGIN RSA PRIVATE KEY-----\nquince\n-----END RSA PRIVATE KEY-----",
        "/home/quince",
        "cd /home/quince && ls",
        "/Users/quince/",
        r"C:\Users\quince",
        r"C:\Users\quince\data",
        ["train.py", "--token", "quince", "--lr", "3"],
        [("api_key", "quince")],
        {"tokens": {"hub_token": ["quince"]}},
        {"/home/quince/data": 1},
        {"https://quince.example.org": 1},
        {"password": "quince", "echo": "tried quince"},
        {"wandb_key": "quince7Xy"},
        {"db": {"pass": "quince"}},
    ],
)
def test_a_secret_goes_from_any_place(value):
    assert "quince" not in json.dumps(scrub({"config": value}))


@pytest.mark.parametrize(
    "value",
    [
        {"checkpoint": SHA256, "anything": SHA256, "weights": [SHA256.upper(), COMMIT]},
        {"files": {"model.safetensors": SHA256, "special_tokens.json": COMMIT}},
        {"vae": {"md5": COMMIT[:32]}, "wandb": {"commit": COMMIT}, "tokenizer_sha256": SHA256},
        f"google/umt5-xxl at revision {COMMIT}",
        f"openpi@15a9616 image@sha256:{SHA256} pass@1 lerobot@v0.4.4",
        "StableVideoDiffusionImg2VidXT11 and WanTransformer3DModel14B",
        {"obs_key": "robot0_eye_in_hand", "image_key": "observation.images.top", "rng_key": 0},
        "model.py:Model,weights_key=ema,pad_token=0,num_tokens=256,token_env=MY_TOKEN",
        {"user_prompt": "root mean square", "forward_pass": 2, "session": 3, "monkey": "yes"},
        {"sig": 0.125, "n_token": 256, "eos_token": 151643, "run": "tdmpc2mt80317Mseed1final"},
        "m.py:M,sig=0.1,goal_token=7,pad_token=<pad>,use_token=true,robot=panda,key=ema",
        {"run": "a1B2c3D4e5F6g7H8i9J0k0", "data": "/mnt/data/droid"},
        ["--lr", "3", "--tokenizer", "t5"],
    ],
)
def test_hashes_and_harmless_names_stay(value):
    assert scrub(value) == value


def test_the_value_of_a_credential_in_the_environment_goes(monkeypatch):
    monkeypatch.setenv("LAB_STORE_PASSWORD", "plain words")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "neither")
    scrubbed = scrub({"plain words": "we used plain words, neither"})
    assert scrubbed == {"<redacted>": "we used <redacted>, neither"}


def test_a_home_in_an_unusual_place_goes(monkeypatch):
    monkeypatch.setenv("HOME", "/nfs/u/quince")
    assert scrub("a=/nfs/u/quince/w.pt,b=/nfs/u/quinces") == "a=~/w.pt,b=/nfs/u/quinces"


def test_keys_that_become_alike_stay_apart():
    assert list(scrub({"https://a.org": 1, "https://b.org": 2}).values()) == [1, 2]


@pytest.mark.parametrize("piece", ["a", "a:", "a=", "a-", "a@", "/a", "a_key=a_", '"'])
def test_long_text_does_not_hang(piece):
    began = time.process_time()
    scrub(piece * 3000)
    assert time.process_time() - began < 10
