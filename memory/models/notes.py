"""What sessions leave behind in a project, and the tasks that turn it into notes."""

from django.db import models
from django.utils import timezone

from journal.models import Job, JobState


class Scope(models.TextChoices):
    USER = "user"
    FEEDBACK = "feedback"
    PROJECT = "project"
    EXPERIENCES = "experiences"


class TaskStatus(models.TextChoices):
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    DEAD = "dead"


class Project(models.Model):
    folder = models.TextField(unique=True)

    def __str__(self) -> str:
        return self.folder


class Mirror(models.Model):
    """An `.agent` folder in which a person asked for the files. Each worktree can have one."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="mirrors")
    folder = models.TextField(unique=True)
    wanted = models.BooleanField(default=True)
    # Git can bring back any file or line that was ever ours: digests by path, and index lines.
    written = models.JSONField(default=dict)
    indexed = models.JSONField(default=list)
    # What could not be written, the last time.
    problems = models.JSONField(default=list)

    def __str__(self) -> str:
        return self.folder


class TaskQuerySet(models.QuerySet["Task"]):
    def having(self, status: TaskStatus) -> "TaskQuerySet":
        if status == TaskStatus.COMPLETED:
            return self.exclude(completed_at=None)
        queued = models.Q(job__state=JobState.QUEUED)
        conditions = {
            TaskStatus.PENDING: queued & models.Q(job__attempts=0),
            TaskStatus.FAILED: queued & models.Q(job__attempts__gt=0),
            TaskStatus.RUNNING: models.Q(job__state=JobState.RUNNING),
            TaskStatus.DEAD: ~(queued | models.Q(job__state=JobState.RUNNING)),
        }
        return self.filter(conditions[status], completed_at=None)


class Task(models.Model):
    """One archive, and what became of it. Its job holds its tries and its lease."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="tasks")
    task_id = models.CharField(max_length=40)
    archive_id = models.CharField(max_length=200)
    # Of the archive's content, so that the same one is not queued twice.
    digest = models.CharField(max_length=64)
    path = models.TextField(blank=True)
    # Redacted. Until the file has been read without a fault there is none, and each try reads that.
    archive = models.JSONField(null=True)
    # Of an archive that a hook or an agent made.
    session = models.CharField(max_length=200, blank=True)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    completed_at = models.DateTimeField(null=True)
    classification = models.JSONField(default=dict)
    errors = models.JSONField(default=list)

    objects = TaskQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "digest"], name="one_task_per_archive"),
            models.UniqueConstraint(fields=["project", "task_id"], name="one_task_per_id"),
        ]

    def __str__(self) -> str:
        return self.task_id

    @property
    def status(self) -> TaskStatus:
        if self.completed_at:
            return TaskStatus.COMPLETED
        if self.job is None or self.job.state in (JobState.DEAD, JobState.DONE):
            return TaskStatus.DEAD
        if self.job.state == JobState.RUNNING:
            return TaskStatus.RUNNING
        return TaskStatus.FAILED if self.job.attempts else TaskStatus.PENDING


class NoteQuerySet(models.QuerySet["Note"]):
    def kept(self) -> "NoteQuerySet":
        return self.filter(deleted_at=None)

    def restorable(self) -> "NoteQuerySet":
        return self.exclude(deleted_at=None).exclude(text="")

    def live(self) -> "NoteQuerySet":
        return self.kept().exclude(expires__lt=timezone.now().date())


class Note(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="notes")
    # A slug and a hash of its first text. It is also its file's name, and never changes.
    name = models.CharField(max_length=80)
    scope = models.CharField(max_length=16, choices=Scope)
    # Blank once it is deleted, unless by its file. The row stays, so that it does not come back.
    text = models.TextField(blank=True)
    # The archive's field that it came from, and that archive's goal.
    field = models.CharField(max_length=32)
    goal = models.TextField(blank=True)
    # Its key words, with spaces between them.
    words = models.TextField(blank=True)
    task = models.ForeignKey(Task, models.SET_NULL, null=True, related_name="notes")
    # The id of the change of stage that it tells of, if it does.
    demotion = models.BigIntegerField(null=True, db_index=True)
    created = models.DateField()
    # The last day on which it is served.
    expires = models.DateField(null=True)
    edited_at = models.DateTimeField(null=True)
    deleted_at = models.DateTimeField(null=True)

    objects = NoteQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="one_note_per_name")
        ]

    def __str__(self) -> str:
        return self.name


class NoteWording(models.Model):
    """The digest of a text that a note has or had, by which a repeat is known."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64)
    note = models.ForeignKey(Note, models.CASCADE, related_name="wordings")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "digest"], name="one_note_per_wording")
        ]

    def __str__(self) -> str:
        return self.digest[:12]
