from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("pipelines", "0002_span_calls"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="runner",
            field=models.CharField(blank=True, max_length=64),
        ),
    ]
