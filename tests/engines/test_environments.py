import pytest

from playground import parse
from playground.engines.environments import Environment, environments_of, home


@pytest.mark.parametrize("damage", ["", "[]", '{"engine": "vllm"}'])
def test_a_damaged_record_hides_only_its_own_environment(damage, empty_cache):
    home().mkdir(parents=True)
    sound = Environment("vllm", "0.34.0", "python")
    sound.save()
    (home() / "vllm@0.35.0.json").write_text(damage)
    assert environments_of("vllm") == [sound]
    with pytest.raises(ValueError, match=r"engines install vllm --version 0\.35\.0"):
        parse("a", "vllm:qwen3@0.35.0")
