import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runners", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Runner",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64, unique=True)),
                ("profile", models.CharField(db_index=True, max_length=64)),
                ("token_digest", models.CharField(blank=True, db_index=True, max_length=64)),
                ("url", models.TextField(blank=True)),
                ("machine_id", models.CharField(blank=True, max_length=200)),
                ("hostname", models.CharField(blank=True, max_length=255)),
                ("tags", models.JSONField(default=list)),
                ("version", models.CharField(blank=True, max_length=64)),
                ("build", models.CharField(blank=True, max_length=64)),
                ("platform", models.CharField(blank=True, max_length=200)),
                ("python", models.CharField(blank=True, max_length=64)),
                ("folder", models.TextField(blank=True)),
                ("display", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("connected_at", models.DateTimeField(null=True)),
                ("seen_at", models.DateTimeField(null=True)),
                ("revoked_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Enrolment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("profile", models.CharField(blank=True, max_length=64)),
                ("tags", models.JSONField(default=list)),
                ("expires_at", models.DateTimeField()),
                (
                    "runner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="enrolments",
                        to="runners.runner",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Question",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("popup_id", models.CharField(max_length=32, unique=True)),
                ("in_cockpit", models.BooleanField(default=False)),
                ("type", models.CharField(max_length=16)),
                ("title", models.TextField(blank=True)),
                ("body", models.TextField(blank=True)),
                ("options", models.JSONField(default=list)),
                ("prefill", models.TextField(blank=True)),
                ("asked_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("due", models.DateTimeField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("asked", "Asked"),
                            ("shown", "Shown"),
                            ("answered", "Answered"),
                            ("declined", "Declined"),
                            ("dismissed", "Dismissed"),
                            ("timed_out", "Timed Out"),
                            ("lost", "Lost"),
                        ],
                        default="asked",
                        max_length=16,
                    ),
                ),
                ("picked", models.PositiveSmallIntegerField(null=True)),
                ("value", models.TextField(blank=True)),
                ("attachments", models.JSONField(default=list)),
                ("answered_by", models.CharField(blank=True, max_length=200)),
                (
                    "runner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="runners.runner",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["state", "due"], name="question_by_state")],
            },
        ),
        migrations.CreateModel(
            name="LateResult",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("command_id", models.CharField(max_length=64)),
                ("subject", models.CharField(blank=True, max_length=200)),
                ("run_id", models.BigIntegerField(db_index=True, null=True)),
                ("part", models.CharField(max_length=200)),
                ("ok", models.BooleanField()),
                ("summary", models.TextField(blank=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "runner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="late_results",
                        to="runners.runner",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("runner", "command_id"), name="one_late_result")
                ],
            },
        ),
    ]
