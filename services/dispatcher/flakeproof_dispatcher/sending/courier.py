"""Sends each approved action once, whenever the process dies and whatever the network does.

Before a remote call, the action is stored as in doubt. An action in doubt is never sent: it is
looked for, and only when it is known not to have arrived is it planned and sent again.
"""

from flakeproof_dispatcher.actions import Action
from flakeproof_dispatcher.clients.http import InDoubt, Later, before_each_call
from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.sending import Outcome, Sender, messages, trackers
from flakeproof_dispatcher.sending.pulls import PullRequest
from flakeproof_shared.errors import BadInput, Stopped
from flakeproof_shared.runtime.logs import locate, log
from flakeproof_shared.times import DAY

# A request that was cut off may still be at work on the other side.
IN_FLIGHT_SECONDS = 60
# A call begins within this long of the doubt's time, and takes 45 s at most.
_LEASE_SECONDS = 5
FOLLOW_SECONDS = 60
_LONGEST_PAUSE = 600
_BY_PLACE: dict[str, type[Sender]] = {
    "nowhere": messages.Ready,
    "scorer": messages.Quarantine,
    "slack": messages.SlackMessage,
    "webhook": messages.Webhook,
    "github pull_request": PullRequest,
    "github baseline": PullRequest,
    "github comment": messages.Comment,
    "github rerun": messages.Rerun,
    "github ticket": trackers.GitHubTicket,
    "github": trackers.GitHubFollowUp,
    "jira ticket": trackers.JiraTicket,
    "jira": trackers.JiraFollowUp,
}


def carry_out(desk: Desk, action: Action) -> None:
    via = action.content.via
    sender = (_BY_PLACE.get(f"{via} {action.kind}") or _BY_PLACE[via])(desk, action)
    try:
        (_resolve if action.doubted else _send)(desk, sender)
    except Stopped:
        raise
    except Exception as error:
        _note_trouble(desk, sender.action, error, was_in_doubt=bool(action.doubted))
    desk.facts.touch(action.repo, desk.clock())


def follow(desk: Desk, action: Action) -> None:
    """An open pull request, to its end."""
    action = desk.actions.save(action, due=desk.clock() + FOLLOW_SECONDS)
    if outcome := PullRequest(desk, action).if_ended():
        _finish(desk, action, outcome)


def check_proof(desk: Desk, action: Action) -> None:
    if outcome := PullRequest(desk, action).if_stale():
        _finish(desk, action, outcome)


def _send(desk: Desk, sender: Sender) -> None:
    action = sender.action
    permission = desk.actions.permission(action.kind, action.confidence)
    if permission == "forbidden" and action.content.via != "nowhere":
        desk.actions.withdraw(action, "the settings no longer allow it")
    elif permission == "ask" and not action.approver:
        desk.actions.ask_first(action)
    elif action.tries and desk.clock() > action.at.timestamp() + DAY:
        desk.actions.step(action, "failed", "it could not be sent for a day")
    else:
        cursor = sender.cursor() or action.cursor
        if found := _sent_since_backup(desk, sender, cursor):
            if not action.is_editable:
                _finish(desk, action, found)
                return
            action = action.model_copy(update={"remote": found.remote})
        sender.action = desk.actions.save(action, doubted=desk.clock(), cursor=cursor)
        with before_each_call(lambda: _renew_doubt(desk, sender)):
            outcome = sender.send()
        _finish(desk, sender.action, outcome)


def _sent_since_backup(desk: Desk, sender: Sender, cursor: str) -> Outcome | None:
    action = sender.action
    if action.proposed >= desk.records.database.restored:
        return None
    supposed = action.model_copy(update={"doubted": action.proposed, "cursor": cursor})
    return type(sender)(desk, supposed).find()


def _renew_doubt(desk: Desk, sender: Sender) -> None:
    """This fails once the turn is lost, so no call outlasts the wait of the turn's next holder."""
    if desk.clock() > (sender.action.doubted or 0) + _LEASE_SECONDS:
        sender.action = desk.actions.save(sender.action, doubted=desk.clock())


def _resolve(desk: Desk, sender: Sender) -> None:
    action, landed = sender.action, (sender.action.doubted or 0) + IN_FLIGHT_SECONDS
    is_late_enough = desk.clock() >= landed
    found = sender.find()
    if found and action.is_editable:  # Its content may have changed since.
        desk.actions.save(action, doubted=None, remote=found.remote)
    elif found:
        _finish(desk, action, found)
    elif is_late_enough:
        sender.clean_up()
        desk.actions.save(action, doubted=None)
    else:
        desk.actions.save(action, due=landed)


def _finish(desk: Desk, action: Action, outcome: Outcome) -> None:
    is_open = outcome.state == "done" and action.kind in ("pull_request", "baseline")
    url, note = desk.pipeline.redact([outcome.url or "", outcome.note])
    with desk.records.transaction():
        desk.actions.step(
            action,
            outcome.state,
            note,
            doubted=None,
            remote=outcome.remote,
            url=url or None,
            due=desk.clock() + FOLLOW_SECONDS if is_open else None,
        )
        desk.facts.touch(action.repo, desk.clock())
    log.info("action %s is %s", action.action_id, outcome.state)


def _note_trouble(desk: Desk, action: Action, error: Exception, was_in_doubt: bool) -> None:
    is_expected = isinstance(error, BadInput | Later)
    reason = str(error) if is_expected else locate(error)
    log.warning("action %s: %s", action.action_id, reason)
    if is_expected and not isinstance(error, InDoubt) and not was_in_doubt:
        action = action.model_copy(update={"doubted": None})
    now = desk.clock()
    if isinstance(error, BadInput):
        desk.actions.step(action, "failed", reason)
        return
    pause = max(min(5 * 2 ** min(action.tries, 10), _LONGEST_PAUSE), getattr(error, "seconds", 0))
    if action.tries:
        desk.actions.save(action, tries=action.tries + 1, due=now + pause)
    else:
        desk.actions.step(action, "approved", f"will try again: {reason}", tries=1, due=now + pause)
