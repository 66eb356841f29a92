from kafkalite.protocol.records import BatchBuilder, read_records


def test_headers_that_records_share_are_those_of_the_time_of_each():
    shared, changing = (("a", b"1"),), [("b", b"2")]
    builder, given = BatchBuilder(), []
    for headers in [shared, shared, (), changing, shared, (("a", b"3"),), changing, changing]:
        builder.append(0, None, None, headers)
        given.append(tuple(headers))
        changing.append(("c", None))
    assert [record.headers for record in read_records(bytes(builder.build()))] == given
