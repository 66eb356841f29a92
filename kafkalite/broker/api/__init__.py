"""The APIs that a broker serves. Each has its handler, its guard and its refusal in one module.

A module has the name of its API, as in `protocol/messages/`. A few closely related APIs share one,
which is named for what they are about: CreateAcls is in `acls`, and JoinGroup in
`group_membership`. `registry` lists them all.

To add an API:

1. Declare its request, its response and their `Api` in a new module of `protocol/messages/`.
   Use Kafka's names, by which the tests compare it with another codec.
2. Write a module here that makes a `Handler` of that `Api` and three things. For a short example,
   see `describe_log_dirs`.
   - The function that answers the request.
   - Its guard, which says what permissions that takes. See `authorization`.
   - Its refusal, which says where the response carries an error. See `refusal`.
3. Import the module in `registry`, and add its handler to the list there.
4. Say in `tests/support/authorization.py` which permissions it should take.
5. Add it to a sequence in `tests/support/differential/sequences/`, which compares it with Kafka.
6. Update the manual's table of APIs, with `python -m tests.support.generated_docs`.

ApiVersions then offers it, and metrics and the faults of `kafkalite.testing` cover it.
"""
