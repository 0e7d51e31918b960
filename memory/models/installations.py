"""The files into which the profile was installed."""

from django.db import models


class Installation(models.Model):
    target = models.CharField(max_length=16)
    # Where the target looks, and the file that this was once links were followed.
    path = models.TextField()
    file = models.TextField(unique=True)
    # The project whose rules it holds too. Blank for a target in the home.
    project = models.TextField(blank=True)
    # Of the blocks written there, and of their items. Git may bring an older one back.
    digests = models.JSONField(default=list)
    # Why the last rewrite failed.
    problem = models.TextField(blank=True)

    # The rest is what a removal needs to give the original bytes back.
    made_file = models.BooleanField(default=False)
    # The innermost first.
    made_folders = models.JSONField(default=list)
    made_front_matter = models.BooleanField(default=False)
    # How many line ends were put before the block.
    gap = models.PositiveSmallIntegerField(default=0)
    # The block that ours replaced, or with `made_front_matter` the whole file.
    displaced = models.BinaryField(default=b"")

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.path
