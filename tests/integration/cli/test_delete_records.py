import json


def test_records_are_deleted_where_they_can_be(shell, filled, tmp_path):
    entries = [{"topic": filled, "partition": n, "offset": o} for n, o in enumerate([99, 1, -1])]
    (tmp_path / "offsets.json").write_text(json.dumps({"partitions": entries}))
    result = shell.attempt(f"kl-delete-records --offset-json-file {tmp_path}/offsets.json")
    failed, *deleted = result.stdout.splitlines()[2:]
    assert result.exit_code == 1
    assert failed.startswith(f"partition: {filled}-0\terror: ")
    assert deleted == [
        f"partition: {filled}-1\tlow_watermark: 1",
        f"partition: {filled}-2\tlow_watermark: 4",
    ]
    starts = shell.json(f"kl-get-offsets --topic {filled} --time earliest")
    assert [start["offset"] for start in starts] == [0, 1, 4]
