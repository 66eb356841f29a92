"""`Admin`'s methods, for the blocking and asyncio forms."""

from kafkalite.client._admin.admin import Admin
from kafkalite.client._forms.base import Form, forwarded, from_arguments_of


class AdminForm(Form):
    @from_arguments_of(Admin)
    def __init__(self, client: Admin) -> None:
        super().__init__(client)

    describe_cluster = forwarded(Admin.describe_cluster)
    list_topics = forwarded(Admin.list_topics)
    describe_topics = forwarded(Admin.describe_topics)
    create_topic = forwarded(Admin.create_topic)
    grow_topic = forwarded(Admin.grow_topic)
    delete_topic = forwarded(Admin.delete_topic)
    describe_configs = forwarded(Admin.describe_configs)
    alter_configs = forwarded(Admin.alter_configs)
    list_offsets = forwarded(Admin.list_offsets)
    delete_records = forwarded(Admin.delete_records)
    elect_leaders = forwarded(Admin.elect_leaders)
    reassign_partitions = forwarded(Admin.reassign_partitions)
    list_reassignments = forwarded(Admin.list_reassignments)
    list_assignments = forwarded(Admin.list_assignments)
    list_groups = forwarded(Admin.list_groups)
    describe_group = forwarded(Admin.describe_group)
    delete_group = forwarded(Admin.delete_group)
    remove_group_member = forwarded(Admin.remove_group_member)
    list_group_offsets = forwarded(Admin.list_group_offsets)
    alter_group_offsets = forwarded(Admin.alter_group_offsets)
    delete_group_offsets = forwarded(Admin.delete_group_offsets)
    describe_users = forwarded(Admin.describe_users)
    set_password = forwarded(Admin.set_password)
    delete_password = forwarded(Admin.delete_password)
    describe_quotas = forwarded(Admin.describe_quotas)
    alter_quotas = forwarded(Admin.alter_quotas)
    list_transactions = forwarded(Admin.list_transactions)
    describe_transaction = forwarded(Admin.describe_transaction)
    fence_producers = forwarded(Admin.fence_producers)
    describe_log_dirs = forwarded(Admin.describe_log_dirs)
    describe_producers = forwarded(Admin.describe_producers)
    abort_transaction = forwarded(Admin.abort_transaction)
    create_acls = forwarded(Admin.create_acls)
    describe_acls = forwarded(Admin.describe_acls)
    delete_acls = forwarded(Admin.delete_acls)
