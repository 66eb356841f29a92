"""Who a client is (authentication), and what it may do (authorization).

For the first, start with `listeners`, which reads what each listener requires. `mechanisms` checks
SASL logins against `users`, and `principals` names the holder of a certificate.

For the second, `acls` defines an ACL and `authorizer` decides by them. `acl_store` keeps the
authorizer in step with ZooKeeper, where `acl_znodes` reads and writes them.
"""
