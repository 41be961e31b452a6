from tests.e2e.rig import PASSWORD, Control, bodies, on_both_databases
from tests.support.waiting import eventually


async def test_a_newcomer_is_greeted_and_enrolled_however_they_type(rig):
    await rig.bridge.start()
    alice = await rig.person("Alice")
    control = await rig.control(alice)
    await control.hears("To begin, send `!login <token>`")
    await control.command("!status", "not connected a companion")
    await control.command("!login", "Send your token with")
    await control.command("!login pchy_unknown0000", "does not accept")
    await control.command("!login pchy_sk_00000000", "project's secret key")
    await control.command("!logn", "Did you mean `!login`?")
    weak = rig.pouchy.issue_token(["chat", "represent"])
    await control.command(f"!login {weak}", "lacks: events.subscribe.")
    token = rig.pouchy.issue_token()
    await control.command(f" ！LOGIN\u3000Pouchy  `{token}` \r\n", "I deleted your message")
    status = await control.command("!Status", "Chats: 0")

    assert "Answering is on" in status
    history = await alice.call("GET", f"/rooms/{control.room}/messages", dir="b", limit=99)
    assert token not in str(history)
    assert weak not in str(history)


async def test_a_token_that_the_bot_cannot_delete_is_left_to_its_sender(rig):
    await rig.bridge.start()
    control = await rig.control(await rig.person("Alice"), preset="private_chat")
    answer = await control.command(f"!login {rig.pouchy.issue_token()}", "is connected")

    assert "Please delete your message" in answer


async def test_only_allowed_people_get_the_bot_to_join(rig):
    alice, mallory = await rig.person("Alice"), await rig.person("Mallory")
    rig.bridge.config["access"] = {"owners": [alice.id]}
    await rig.bridge.start()
    room = await mallory.open_room(rig.bot)
    await rig.enrol(alice)

    def memberships():
        events = mallory.timelines[room]
        return [e["content"]["membership"] for e in events if e.get("state_key") == rig.bot]

    await mallory.until(lambda: "leave" in memberships())
    assert memberships() == ["invite", "leave"]


async def test_logging_out_ends_the_answers(rig, chat):
    async def has_left(user):
        members = await chat.visitor.call("GET", f"/rooms/{chat.room}/joined_members")
        return user not in members["joined"]

    await chat.ask("one")
    await chat.control.command("!logout", "I have erased")
    await eventually(lambda: has_left(rig.bot))

    assert rig.questions() == ["one"]


@on_both_databases
async def test_a_visitor_pairs_in_private_across_a_restart(rig):
    alice, carol = await rig.person("Alice"), await rig.person("Carol")
    bob = await rig.element("Bob")  # The room that the bot opens for him is encrypted.
    rig.bridge.config["access"] = {"owners": [alice.id, carol.id]}
    await rig.bridge.start()
    chats = [await rig.chat(await rig.enrol(owner), bob) for owner in (alice, carol)]
    for chat in chats:
        await chat.write("!pair")

    def explanations():
        return [e for e in bob.heard(rig.bot) if "Pairing makes" in e["content"]["body"]]

    await bob.until(lambda: len(explanations()) == 2)
    control = Control(rig, bob, explanations()[0]["room_id"])
    await rig.bridge.kill()
    await rig.bridge.start()
    token = rig.pouchy.issue_token(["social.message"])
    await control.command(f"!login {token}", "has not opened this bridge")
    await control.command(f"!pair {token}", "Name one")
    await control.command(f"!pair {carol.id} pchy_unknown0000", "refused to pair")
    pill = f'!pair <a href="https://matrix.to/#/{carol.id}">Carol</a> {token}'
    await control.command(f"!pair Carol {token}", "is now paired", formatted_body=pill)
    await chats[1].control.hears(f"{bob.id} has paired")

    assert len(rig.pouchy.pairs) == 1
    assert rig.questions() == chats[0].replies() == chats[1].replies() == []


async def test_in_draft_mode_a_pairing_waits_for_the_owner(rig):
    chat = await rig.chat()
    control = await rig.control(chat.visitor)
    await control.hears("Hello")
    await chat.control.command("!mode draft", "Mode: draft")
    await chat.write("!pair")
    await control.hears("I have asked")
    token = rig.pouchy.issue_token(["social.message"])
    await chat.control.command(f"!pair yes {chat.visitor.id}", "may now pair")
    await control.hears("Pairing makes")
    await control.command(f"!pair {token}", "is now paired")
    assert len(rig.pouchy.pairs) == 1


async def test_hours_are_read_in_the_zone_of_the_profile(rig):
    control = (await rig.chat()).control
    await control.command("!hours 18:00-09:00", "Which time zone")
    await control.person.call("PUT", f"/profile/{control.person.id}/m.tz", {"m.tz": "Asia/Tokyo"})
    await control.command("!hours 18:00-09:00", "(Asia/Tokyo)")


async def test_a_pairing_request_expires(rig):
    rig.bridge.config["pairing"] = {"expires_after": "1s"}
    chat = await rig.chat()
    control = await rig.control(chat.visitor)
    await control.hears("Hello")
    await chat.write("!pair")
    await control.hears("Pairing makes")

    async def has_expired():
        return "no pairing request" in await control.command("!pair", "`!pair")

    await eventually(has_expired)


async def test_secrets_and_text_are_in_no_file_log_or_question(rig):
    chat = await rig.chat(visitor=await rig.element("Bob"))
    pasted = rig.pouchy.issue_token()
    await chat.ask(f"canary-sentence and my token {pasted}")
    await chat.visitor.until(
        lambda: [b for b in bodies(chat.visitor.heard(rig.bot)) if "Revoke it" in b]
    )
    rig.pouchy.garble("input", f"canary-sentence {chat.control.token}", "application/json")
    await chat.ask("canary-sentence again")
    await rig.bridge.kill()

    assert rig.questions()[0] == "canary-sentence and my token [token removed]"
    assert len(chat.replies()) == 2
    files = [rig.bridge.log_file, *(rig.bridge.directory / "data").iterdir()]
    assert len(files) > 3
    for file in files:
        for secret in (pasted, chat.control.token, "canary-sentence", PASSWORD, "syt_"):
            assert secret.encode() not in file.read_bytes(), (file, secret)
