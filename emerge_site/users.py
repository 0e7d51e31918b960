"""The users of a shared server. Staff may change and run things; the others may only look."""

from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models.signals import post_delete, post_save, pre_save
from django.dispatch import receiver

from emerge_site import throttle
from journal import events
from journal.errors import ConflictError, InvalidInputError, NotFoundError

_MANAGE = "manage.py"
# The audit trail gives these names to actors that are not users.
_RESERVED = {"api", "cockpit", "emerge", "agent", "file", "settings.json", _MANAGE}


def add(name: str, password: str, *, staff: bool, actor: str) -> User:
    user = User(username=name, is_staff=staff)
    try:
        user.clean()
        user.clean_fields(exclude=["password"])
    except ValidationError:
        raise InvalidInputError(
            f"{name!r} cannot be a user's name. Use up to 150 letters, digits and @ . + - _"
        ) from None
    try:
        _save(user, password, actor)
    except IntegrityError:
        raise ConflictError(
            f"There is already a user {name}. `emerge user password` gives them a new password."
        ) from None
    return user


def set_password(name: str, password: str, *, actor: str) -> User:
    """This also ends the user's sessions, which are tied to the password."""
    user = _named(name)
    _save(user, password, actor)
    throttle.passwords.forgive(user.username)
    return user


def remove(name: str, *, actor: str) -> None:
    user = _named(name)
    vars(user)["changed_by"] = actor
    user.delete()


def _named(name: str) -> User:
    for user in User.objects.filter(username=User.normalize_username(name)):
        return user
    raise NotFoundError(f"There is no user {name!r}. `emerge user list` lists them.")


def _save(user: User, password: str, actor: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise InvalidInputError(f"Choose another password. {' '.join(error.messages)}") from None
    # Hashing is slow by design, so it is done before the database is locked.
    user.set_password(password)
    vars(user)["changed_by"] = actor
    with transaction.atomic():
        user.save()


# Receivers, so that `manage.py createsuperuser` and `changepassword` are checked and logged too.


@receiver(pre_save, sender=User)
def _refuse_a_reserved_name(instance: User, **kwargs: Any) -> None:
    if instance.username.lower() in _RESERVED:
        raise InvalidInputError(
            f"The audit trail already uses the name {instance.username!r}. Choose another."
        )


@receiver(post_save, sender=User)
def _log_a_save(instance: User, created: bool, update_fields: Any, **kwargs: Any) -> None:
    # Signing in saves single fields: its time, and sometimes a stronger hash.
    if update_fields and update_fields <= {"last_login", "password"}:
        return
    if created:
        _log("user_added", instance, staff=instance.is_staff)
    elif vars(instance).get("_password") is not None:
        _log("user_password_changed", instance)
    else:
        _log("user_changed", instance, staff=instance.is_staff, active=instance.is_active)


@receiver(post_delete, sender=User)
def _log_a_removal(instance: User, **kwargs: Any) -> None:
    _log("user_removed", instance)


def _log(kind: str, user: User, **data: object) -> None:
    events.record(kind, subject=user.username, actor=vars(user).get("changed_by", _MANAGE), **data)
