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
            name="OperatorEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("identity", models.CharField(max_length=32, unique=True)),
                ("origin", models.CharField(max_length=16)),
                ("runner", models.CharField(blank=True, max_length=64)),
                ("profile", models.CharField(blank=True, max_length=64)),
                ("machine", models.CharField(max_length=220)),
                ("machine_id", models.CharField(max_length=200)),
                ("kind", models.CharField(max_length=64)),
                ("app", models.CharField(blank=True, max_length=100)),
                ("event_type", models.CharField(blank=True, max_length=100)),
                ("layer", models.CharField(blank=True, max_length=100)),
                ("session_id", models.CharField(blank=True, max_length=200)),
                ("session_role", models.CharField(blank=True, max_length=64)),
                ("source", models.CharField(blank=True, max_length=16)),
                ("payload", models.JSONField(default=dict)),
                ("ts_ms", models.BigIntegerField()),
                ("doubt_ms", models.BigIntegerField(default=0)),
                ("received_ms", models.BigIntegerField()),
                ("counted", models.BooleanField(default=False)),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["machine", "app", "counted", "ts_ms"], name="operator_window"
                    ),
                    models.Index(fields=["profile", "ts_ms"], name="operator_activity"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Reaction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("event_id", models.BigIntegerField()),
                ("profile", models.CharField(blank=True, max_length=64)),
                ("machine_id", models.CharField(max_length=200)),
                ("intent_signature", models.CharField(max_length=200)),
                ("version", models.CharField(max_length=12)),
                ("stage", models.CharField(max_length=16)),
                ("args", models.JSONField(default=dict)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("silent", "Silent"),
                            ("asking", "Asking"),
                            ("declined", "Declined"),
                            ("unanswered", "Unanswered"),
                            ("waiting", "Waiting"),
                            ("running", "Running"),
                            ("ran", "Ran"),
                            ("failed", "Failed"),
                            ("unknown", "Unknown"),
                            ("skipped", "Skipped"),
                            ("refused", "Refused"),
                        ],
                        db_index=True,
                        max_length=16,
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                ("confirmed_by", models.CharField(blank=True, max_length=200)),
                ("run_id", models.BigIntegerField(null=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("queued_at", models.DateTimeField(null=True)),
                ("settled_at", models.DateTimeField(auto_now=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["profile", "id"], name="reaction_by_profile"),
                    models.Index(
                        fields=["intent_signature", "queued_at"], name="reaction_by_intent"
                    ),
                    models.Index(
                        fields=["intent_signature", "settled_at"], name="reaction_settled"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Repeat",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("app", models.CharField(max_length=100)),
                ("event_type", models.CharField(max_length=100)),
                ("minute", models.BigIntegerField()),
                ("machine", models.CharField(max_length=220)),
                ("machine_id", models.CharField(max_length=200)),
                ("first_ms", models.BigIntegerField()),
                ("second_ms", models.BigIntegerField()),
                ("event_ids", models.JSONField(default=list)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("app", "event_type", "minute", "machine"),
                        name="one_repeat_a_minute",
                    )
                ],
            },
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
            name="Pattern",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=32, unique=True)),
                (
                    "detector",
                    models.CharField(
                        choices=[
                            ("frequency", "Frequency"),
                            ("error_rate", "Error Rate"),
                            ("cross_machine", "Cross Machine"),
                            ("sequence", "Sequence"),
                            ("suggestion", "Suggestion"),
                        ],
                        max_length=16,
                    ),
                ),
                ("name", models.TextField()),
                ("app", models.CharField(blank=True, max_length=100)),
                ("steps", models.JSONField(default=list)),
                ("layer", models.CharField(blank=True, max_length=100)),
                ("profile", models.CharField(blank=True, max_length=64)),
                ("occurrences", models.PositiveBigIntegerField()),
                ("machine_ids", models.JSONField(default=list)),
                ("first_ms", models.BigIntegerField()),
                ("last_ms", models.BigIntegerField()),
                ("event_ids", models.JSONField(default=list)),
                ("evidence", models.JSONField(default=list)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("observed", "Observed"),
                            ("accepted", "Accepted"),
                            ("dismissed", "Dismissed"),
                        ],
                        default="observed",
                        max_length=16,
                    ),
                ),
                ("intent_signature", models.CharField(max_length=200)),
                ("asked", models.BooleanField(default=False)),
                ("decided_by", models.CharField(blank=True, max_length=200)),
                ("decided_at", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "part_of",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="parts",
                        to="runners.pattern",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["app", "detector", "last_ms"], name="pattern_by_app"),
                    models.Index(fields=["intent_signature", "state"], name="pattern_by_intent"),
                    models.Index(fields=["state", "last_ms"], name="pattern_by_state"),
                    models.Index(fields=["profile", "created_at"], name="pattern_by_profile"),
                ],
            },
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
