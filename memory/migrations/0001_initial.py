import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Forgotten",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64, unique=True)),
            ],
        ),
        migrations.CreateModel(
            name="Generation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("content", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Installation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("target", models.CharField(max_length=16)),
                ("path", models.TextField()),
                ("file", models.TextField(unique=True)),
                ("project", models.TextField(blank=True)),
                ("digests", models.JSONField(default=list)),
                ("problem", models.TextField(blank=True)),
                ("made_file", models.BooleanField(default=False)),
                ("made_folders", models.JSONField(default=list)),
                ("made_front_matter", models.BooleanField(default=False)),
                ("gap", models.PositiveSmallIntegerField(default=0)),
                ("displaced", models.BinaryField(default=b"")),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="LastIngestion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("result", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Ledger",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("verdicts", models.JSONField(default=dict)),
                ("forgotten", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Link",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("remote", models.TextField()),
                ("branch", models.CharField(max_length=200)),
                ("poll_interval_seconds", models.PositiveIntegerField()),
                ("serial", models.BigIntegerField(default=0)),
                ("trail", models.JSONField(default=list)),
                ("joining", models.BooleanField(default=True)),
                ("erased_at", models.DateTimeField(null=True)),
                ("newest", models.DateTimeField(null=True)),
                ("pardoned", models.JSONField(default=list)),
                ("conflict", models.JSONField(null=True)),
                ("synced_at", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Log",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64, unique=True)),
                ("stamp", models.CharField(max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="Segment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("host", models.CharField(max_length=16)),
                ("first_date", models.DateField()),
                ("last_date", models.DateField()),
                ("tokens", models.PositiveIntegerField()),
                ("evidence", models.JSONField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="UntypedTurn",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=64, unique=True)),
            ],
        ),
        migrations.CreateModel(
            name="Profile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("capture", models.BooleanField(default=False)),
                ("auto_approve", models.BooleanField(default=False)),
                ("captured_up_to", models.BigIntegerField(default=0)),
                (
                    "current",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="memory.generation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("rule_id", models.CharField(max_length=16, unique=True)),
                (
                    "domain",
                    models.CharField(
                        choices=[
                            ("work", "Work"),
                            ("design", "Design"),
                            ("write", "Write"),
                            ("video", "Video"),
                        ],
                        default="work",
                        max_length=16,
                    ),
                ),
                (
                    "register",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("shared", "Shared"),
                            ("casual", "Casual"),
                            ("professional", "Professional"),
                        ],
                        max_length=16,
                    ),
                ),
                ("text", models.TextField()),
                ("implication", models.TextField(blank=True)),
                ("project", models.TextField(blank=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("inferred", "Inferred"),
                            ("explicit", "Explicit"),
                            ("directive", "Directive"),
                            ("correction", "Correction"),
                            ("preference", "Preference"),
                            ("retirement", "Retirement"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "origin",
                    models.CharField(
                        choices=[("mined", "Mined"), ("typed", "Typed"), ("imported", "Imported")],
                        max_length=16,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("active", "Active"),
                            ("retired", "Retired"),
                            ("rejected", "Rejected"),
                        ],
                        db_index=True,
                        default="pending",
                        max_length=16,
                    ),
                ),
                ("decided_at", models.DateTimeField(null=True)),
                ("wordings", models.JSONField(default=list)),
                ("vetoed_marks", models.JSONField(default=list)),
                ("doubts", models.JSONField(default=list)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "replaces",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="memory.rule",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("mark", models.CharField(db_index=True, max_length=32)),
                ("host", models.CharField(max_length=16)),
                ("session", models.CharField(max_length=200)),
                ("date", models.DateField()),
                ("project", models.TextField(blank=True)),
                ("text", models.TextField()),
                (
                    "rule",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="receipts",
                        to="memory.rule",
                    ),
                ),
            ],
            options={
                "ordering": ["date", "pk"],
            },
        ),
        migrations.CreateModel(
            name="Reduction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("rules", models.JSONField()),
                (
                    "segments",
                    models.ManyToManyField(related_name="reductions", to="memory.segment"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("host", models.CharField(max_length=16)),
                ("session", models.CharField(max_length=200)),
                ("key", models.CharField(max_length=64)),
                ("mark", models.CharField(db_index=True, max_length=32)),
                ("date", models.DateField()),
                ("project", models.TextField(blank=True)),
                ("text", models.TextField()),
                (
                    "segment",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="messages",
                        to="memory.segment",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("mode", models.CharField(max_length=16)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                ("segments", models.ManyToManyField(related_name="approvals", to="memory.segment")),
            ],
        ),
        migrations.CreateModel(
            name="Tenure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField(null=True)),
                (
                    "rule",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tenures",
                        to="memory.rule",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.AddConstraint(
            model_name="rule",
            constraint=models.CheckConstraint(
                condition=models.Q(("kind", "retirement"), ("status", "active"), _negated=True),
                name="a_retirement_is_never_served",
            ),
        ),
        migrations.AddConstraint(
            model_name="receipt",
            constraint=models.UniqueConstraint(
                fields=("rule", "mark", "text"), name="one_receipt_per_quote"
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(fields=("host", "key"), name="one_message_per_turn"),
        ),
    ]
