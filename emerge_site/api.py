"""The API's routes that let people in. The access control opens them to the token alone."""

from django.contrib.auth.models import User
from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel

from cockpit.api.conventions import Body, Success, actor_of, epoch_ms
from emerge_site import credentials, users

router = Router(tags=["access"])


class Link(Success):
    link: str


class UserEntry(BaseModel):
    name: str
    staff: bool
    last_sign_in_ms: int | None

    @classmethod
    def of(cls, user: User) -> "UserEntry":
        last = epoch_ms(user.last_login) if user.last_login else None
        return cls(name=user.username, staff=user.is_staff, last_sign_in_ms=last)


class UserList(Success):
    users: list[UserEntry]


class UserReply(Success):
    user: UserEntry


class NamedUser(Body):
    name: str


class NewPassword(NamedUser):
    password: str


class NewUser(NewPassword):
    staff: bool = False


@router.post("/sign-in-link", response=Link)
def sign_in_link(request: HttpRequest) -> Link:
    """A link that signs one browser in. Needs the token."""
    return Link(link=request.build_absolute_uri(credentials.new_sign_in_path()))


@router.get("/users", response=UserList)
def list_users(request: HttpRequest) -> UserList:
    """Needs the token."""
    return UserList(users=[UserEntry.of(user) for user in User.objects.order_by("username")])


@router.post("/users", response=UserReply)
def add_user(request: HttpRequest, new: NewUser) -> UserReply:
    """Add a user, who can only look unless they are staff. Needs the token."""
    user = users.add(new.name, new.password, staff=new.staff, actor=actor_of(request))
    return UserReply(user=UserEntry.of(user))


@router.post("/users/password", response=UserReply)
def set_password(request: HttpRequest, new: NewPassword) -> UserReply:
    """Set a user's password, and sign their browsers out. Needs the token."""
    user = users.set_password(new.name, new.password, actor=actor_of(request))
    return UserReply(user=UserEntry.of(user))


@router.post("/users/remove", response=Success)
def remove_user(request: HttpRequest, user: NamedUser) -> Success:
    """Remove a user, and sign their browsers out. Needs the token."""
    users.remove(user.name, actor=actor_of(request))
    return Success()
