"""What a verdict means for a pull request's children, what a waiver of a parent covers, and which runs go on."""

import sqlalchemy as sa
from alembic import op

revision = "004"
down_revision = "003"


def upgrade() -> None:
    op.add_column("pulls", sa.Column("verdict_for_children", sa.Text, nullable=True))
    op.add_column("runs", sa.Column("goes_on_for", sa.Text, nullable=True))
    op.add_column("waivers", sa.Column("covers", sa.JSON, nullable=True))
