"""Seeded P4Runtime requests for any program, made from its P4Info alone. Many are faulty."""

import random

from p4.config.v1.p4info_pb2 import MatchField
from p4.v1 import p4runtime_pb2 as pb


class Requests:
    """Values come from small sets, so that requests meet what earlier ones left."""

    def __init__(self, p4info, seed):
        self.info, self.rng = p4info, random.Random(seed)
        self.actions = {action.preamble.id: action for action in p4info.actions}
        self.one_shot, self.faults = seed % 2, 0
        self.ranked = {
            table.preamble.id
            for table in p4info.tables
            if {field.match_type for field in table.match_fields}
            - {MatchField.EXACT, MatchField.LPM}
        }
        makers = [self.table_entry] * 6 + [self.replication] * 2
        for maker, objects in {
            self.counter: p4info.counters,
            self.direct_counter: p4info.direct_counters,
            self.meter: p4info.meters,
            self.direct_meter: p4info.direct_meters,
            self.digest: p4info.digests,
        }.items():
            makers += [maker] * bool(objects)
        makers += [self.member, self.member, self.group] * bool(p4info.action_profiles)
        self.makers = makers

    def rarely(self):
        """Whether to put in a fault."""
        chosen = self.rng.random() < 0.025
        self.faults += chosen
        return chosen

    def update(self):
        self.faults = 0
        entity = self.rng.choice(self.makers)()
        kind = next(iter(entity))
        settable = "counter" in kind or "meter" in kind or entity[kind].get("is_default_action")
        changes = ["MODIFY"] if settable else ["INSERT", "INSERT", "MODIFY", "DELETE"]
        change = self.rng.choice(pb.Update.Type.keys() if self.rarely() else changes)
        return pb.Update(type=change, entity=entity)

    def query(self):
        """The key of an entity that may be there.

        BMv2 filters by a whole key or not at all, and crashes on a key with no table.
        """
        entity = self.update().entity
        message = getattr(entity, entity.WhichOneof("entity"))
        for field, _ in message.ListFields():
            if field.name in ("action", "members", "data", "config", "max_size", "metadata"):
                message.ClearField(field.name)
        holder = getattr(message, "table_entry", message)
        ids = [
            getattr(holder, f"{kind}_id", 1)
            for kind in ("table", "counter", "meter", "digest", "action_profile")
        ]
        partial = isinstance(holder, pb.TableEntry) and (
            (holder.priority and not holder.match)
            or (holder.match and not holder.priority and holder.table_id in self.ranked)
        )
        return entity if all(ids) and not partial else self.query()

    def everything(self):
        tables = [{"table_id": table.preamble.id} for table in self.info.tables]
        state = {"counter_data": {}, "meter_config": {}}
        wanted = [{"table_entry": table | state} for table in tables]
        wanted += [{"table_entry": table | {"is_default_action": True}} for table in tables]
        wanted += [{kind: {}} for kind in ("counter_entry", "meter_entry")]
        wanted += [{"digest_entry": {"digest_id": d.preamble.id}} for d in self.info.digests]
        if not self.one_shot:
            wanted += [{"action_profile_member": {}}, {"action_profile_group": {}}]
        for kind in ("multicast_group_entry", "clone_session_entry"):
            wanted.append({"packet_replication_engine_entry": {kind: {}}})
        return [pb.Entity(**entity) for entity in wanted]

    def id_of(self, described):
        return (
            self.rng.choice([0, described.preamble.id ^ 1])
            if self.rarely()
            else described.preamble.id
        )

    def bytes_of(self, value, bits):
        if self.rarely():
            value |= 1 << bits
        return value.to_bytes(
            max(1, (value.bit_length() + 7) // 8) + self.rng.choice([0, 0, 1]), "big"
        )

    def number(self, bits):
        return self.rng.choice([0, 1, 2, 1 << bits - 1, (1 << bits) - 1]) % (1 << bits)

    def spoilt(self, items):
        """With one left out, or with an id that nothing has."""
        if items and self.rarely():
            last = items.pop()
            if self.rng.randrange(2):
                items.append(last | {next(iter(last)): 99})
        return items

    def match(self, field):
        bits, rng = field.bitwidth, self.rng
        kind = MatchField.MatchType.Name(field.match_type).lower()
        value, other, ones = self.number(bits), self.number(bits), (1 << bits) - 1
        if kind == "lpm":
            length = rng.choice([0, bits + 1] if self.rarely() else [1, bits - 1, bits])
            value &= ones if self.rarely() else ~(ones >> length)
            part = {"value": self.bytes_of(value, bits), "prefix_len": length}
        elif kind == "ternary":
            value &= ones if self.rarely() else other
            part = {"value": self.bytes_of(value, bits), "mask": self.bytes_of(other, bits)}
        elif kind == "range":
            low, high = sorted((value, other), reverse=self.rarely())
            part = {"low": self.bytes_of(low, bits), "high": self.bytes_of(high, bits)}
        else:
            kind = {"exact": "optional", "optional": "exact"}[kind] if self.rarely() else kind
            part = {"value": self.bytes_of(value, bits)}
        return {"field_id": field.id, kind: part}

    def key(self, table):
        ranked = table.preamble.id in self.ranked
        given = [
            f
            for f in table.match_fields
            if f.match_type == MatchField.EXACT or self.rng.random() < 0.6 - 0.3 * ranked
        ]
        priority = self.rng.choice([1, 2, 2**31 - 1]) if ranked != self.rarely() else 0
        matches = self.spoilt([self.match(field) for field in given])
        return {"table_id": self.id_of(table), "match": matches, "priority": priority}

    def call(self, table):
        ids = list(self.actions) if self.rarely() else [ref.id for ref in table.action_refs]
        action = self.actions[self.rng.choice(ids)]
        params = [
            {"param_id": p.id, "value": self.bytes_of(self.number(p.bitwidth), p.bitwidth)}
            for p in action.params
        ]
        return {"action_id": self.id_of(action), "params": self.spoilt(params)}

    def weight(self):
        return {"weight": self.rng.choice([0, -1, 13] if self.rarely() else [1, 1, 2, 3])}

    def action(self, table):
        if bool(table.implementation_id) == self.rarely():
            return {"action": self.call(table)}
        profiles = [p for p in self.info.action_profiles if table.preamble.id in p.table_ids]
        if not any(profile.with_selector for profile in profiles):
            return {"action_profile_member_id": self.small_id()}
        if self.one_shot:
            actions = [
                {"action": self.call(table)} | self.weight()
                for _ in range(0 if self.rarely() else self.rng.randrange(1, 4))
            ]
            return {"action_profile_action_set": {"action_profile_actions": actions}}
        return {f"action_profile_{self.rng.choice(['member', 'group'])}_id": self.small_id()}

    def small_id(self):
        return self.rng.randrange(1, 6)

    def table_entry(self):
        table, rng = self.rng.choice(self.info.tables), self.rng
        if rng.randrange(8):
            entry = self.key(table)
            if table.idle_timeout_behavior or self.rarely():
                entry["idle_timeout_ns"] = rng.choice([0, 10**12, -1 if self.rarely() else 10**13])
            for field, direct, make in (
                ("counter_data", self.info.direct_counters, self.counts),
                ("meter_config", self.info.direct_meters, self.rates),
            ):
                has = any(each.direct_table_id == table.preamble.id for each in direct)
                # Without a config, BMv2 gives a new entry the meter of a deleted one.
                if (make == self.rates or rng.randrange(2)) if has else self.rarely():
                    entry[field] = make()
        else:
            entry = {"table_id": self.id_of(table), "is_default_action": True}
        if not (entry.get("is_default_action") and rng.randrange(3) == 0):
            entry["action"] = self.action(table)
            if rng.randrange(4) == 0:
                entry |= {"metadata": rng.randbytes(2), "controller_metadata": rng.getrandbits(64)}
        return {"table_entry": entry}

    def replication(self):
        rng = self.rng

        def replica(port):
            form = rng.choice(
                [{"egress_port": port}, {"port": port.to_bytes(rng.choice([2, 4]), "big")}]
            )
            return form | {"instance": rng.randrange(3)}

        replicas = [replica(port) for port in rng.sample([1, 2, 3, 255, 300], rng.randrange(4))]
        replicas += replicas[:1] * self.rarely()
        number = rng.choice([0, 32768, 2**32 - 1] if self.rarely() else [1, 2, 3, 500])
        kind, field = rng.choice(
            [("multicast_group_entry", "multicast_group_id"), ("clone_session_entry", "session_id")]
        )
        return {"packet_replication_engine_entry": {kind: {field: number, "replicas": replicas}}}

    def counts(self):
        return {"packet_count": self.rng.randrange(99), "byte_count": self.rng.getrandbits(40)}

    def rates(self):
        cir, pir = sorted(self.rng.choices([0, 10**6, 5 * 10**8], k=2))
        cburst = self.rng.choice([-2, 2**32] if self.rarely() else [0, 1, 1500])
        return {"cir": cir, "cburst": cburst, "pir": pir, "pburst": self.rng.randrange(9000)}

    def cell(self, arrays, field):
        array = self.rng.choice(arrays)
        index = self.rng.choice([-1, array.size] if self.rarely() else [0, 1, array.size - 1])
        return {field: self.id_of(array), "index": {"index": index}}

    def direct(self, objects):
        owner = self.rng.choice(objects).direct_table_id
        tables = [t for t in self.info.tables if t.preamble.id == owner]
        return {
            "table_entry": self.key(self.rng.choice(self.info.tables if self.rarely() else tables))
        }

    def config(self):
        return {"config": self.rates()} if self.rng.randrange(4) else {}

    def counter(self):
        return {
            "counter_entry": self.cell(self.info.counters, "counter_id") | {"data": self.counts()}
        }

    def direct_counter(self):
        return {
            "direct_counter_entry": self.direct(self.info.direct_counters) | {"data": self.counts()}
        }

    def meter(self):
        return {"meter_entry": self.cell(self.info.meters, "meter_id") | self.config()}

    def direct_meter(self):
        return {"direct_meter_entry": self.direct(self.info.direct_meters) | self.config()}

    def digest(self):
        config = {
            "max_list_size": self.rng.randrange(9),
            "ack_timeout_ns": self.rng.choice([0, 10**9]),
        }
        return {
            "digest_entry": {
                "digest_id": self.id_of(self.rng.choice(self.info.digests)),
                "config": config,
            }
        }

    def member(self):
        profiles = [p for p in self.info.action_profiles if not (p.with_selector and self.one_shot)]
        profile = self.rng.choice(profiles)
        table = next(t for t in self.info.tables if t.preamble.id in profile.table_ids)
        member = {"action_profile_id": self.id_of(profile), "member_id": self.small_id()}
        return {"action_profile_member": member | {"action": self.call(table)}}

    def group(self):
        if self.one_shot:
            return self.table_entry()
        profile = self.rng.choice([p for p in self.info.action_profiles if p.with_selector])
        numbers = self.rng.sample(range(1, 6), self.rng.randrange(4))
        members = [{"member_id": n} | self.weight() for n in numbers + numbers[:1] * self.rarely()]
        size = self.rng.choice([-1, 4, 99]) if self.rarely() else 0
        group = {"action_profile_id": self.id_of(profile), "group_id": self.small_id()}
        return {"action_profile_group": group | {"members": members, "max_size": size}}
