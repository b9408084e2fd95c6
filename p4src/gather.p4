/* Replies retrace a multicast tree and are merged on the way: ACKs into one, payloads into a sum.
 *
 * A request that has FLAG_MERGE leaves a note in a slot of each switch: the port that it came by,
 * and its bitstring there, which is exactly the hosts below. The last of their replies goes up that
 * port for all of them. No table knows of trees or groups.
 *
 * A reply names in `receivers` the hosts that it speaks for, and a slot takes each host once. So
 * every reply is true of itself, whatever was lost or repeated, and the owner can finish the job
 * from whichever ones arrive. A reply that finds no slot is forwarded like any other packet.
 */

const bit<32> SLOTS        = 512; // for sums, and as many again for ACKs
const bit<8>  MOST_STRIKES = 3;   // a slot that refuses more requests than this was abandoned
const bit<19> MARK_DEPTH   = 32;  // frames; half of BMv2's queue

@name(".slot_holder")  register<bit<88>>(2 * SLOTS) slot_holder;
@name(".slot_asked")   register<bits_t>(2 * SLOTS)  slot_asked;
@name(".slot_awaited") register<bits_t>(2 * SLOTS)  slot_awaited;
@name(".slot_port")    register<bit<16>>(2 * SLOTS) slot_port;
@name(".slot_strikes") register<bit<8>>(2 * SLOTS)  slot_strikes;
@name(".slot_floor")   register<bit<32>>(2 * SLOTS) slot_floor;
@name(".slot_mark")    register<bit<8>>(2 * SLOTS)  slot_mark;

#define CELLS(each, half) each(half, 0) each(half, 1) each(half, 2) each(half, 3) \
                          each(half, 4) each(half, 5) each(half, 6) each(half, 7)
#define DECLARE_CELL(half, i) register<cell_t>(SLOTS) slot_cell##half##i;
CELLS(DECLARE_CELL, 0)
CELLS(DECLARE_CELL, 1)

// What a register is given is worked out in an action of its own. Otherwise p4c would make a
// metadata field for it, which every packet would pay for.
#define S hdr.scratch
#define M hdr.multiwrite
#define OWNER(request) (request >> 16 & 0xFFFF)

control Open(inout headers_t hdr, inout standard_metadata_t std) {
    action strike() {
        S.strikes = S.strikes + 1;
    }

    apply {
        slot_strikes.read(S.strikes, S.slot);
        if (S.holder == S.request && M.flags & FLAG_AGAIN != 0 &&
            S.asked == hdr.bier.bits && S.awaited != 0) {
            hdr.bier.bits = S.awaited;  // keep the partial sum, and ask only those it lacks
            slot_port.write(S.slot, S.port);
        } else if (OWNER(S.holder) == OWNER(S.request) || S.awaited == 0 ||
                   S.strikes == MOST_STRIKES) {
            slot_holder.write(S.slot, S.request);
            slot_asked.write(S.slot, hdr.bier.bits);
            slot_awaited.write(S.slot, hdr.bier.bits);
            slot_port.write(S.slot, S.port);
            slot_strikes.write(S.slot, 0);
        } else {
            strike();
            slot_strikes.write(S.slot, S.strikes);
        }
    }
}

#define TIMES_4(x) (x ++ x ++ x ++ x)
const cell_t TOP_OF_32 = TIMES_4(TIMES_4(TIMES_4(32w0x8000_0000)));
const cell_t TOP_OF_16 = TIMES_4(TIMES_4(TIMES_4(32w0x8000_8000)));

// With each lane's top bit left out, no carry crosses into the next lane.
#define ADD_CELL(half, i) \
    slot_cell##half##i.read(S.cell, S.slot); \
    hdr.lanes##half.cell##i = ((hdr.lanes##half.cell##i & ~S.tops) + (S.cell & ~S.tops)) \
        ^ ((hdr.lanes##half.cell##i ^ S.cell) & S.tops);
#define KEEP_CELL(half, i) slot_cell##half##i.write(S.slot, hdr.lanes##half.cell##i);
#define FOR_CELLS(each, half) if (hdr.lanes##half.isValid()) { CELLS(each, half) }

// Takes what the slot holds into the reply.
control Fold(inout headers_t hdr) {
    apply {
        slot_floor.read(S.floor, S.slot);
        slot_mark.read(S.mark, S.slot);
        M.flags = M.flags | S.mark & FLAG_MARK;
        if (S.floor < M.floor) {
            M.floor = S.floor;
        }
        S.tops = TOP_OF_32;
        if (M.flags & FLAG_NARROW != 0) {
            S.tops = TOP_OF_16;
        }
        FOR_CELLS(ADD_CELL, 0)
        FOR_CELLS(ADD_CELL, 1)
    }
}

// All ones if bit k of the port's number, less one, is set: egress then lets every bit through.
#define PLANE(k) meta.plane##k = 256w0 - (bits_t) (S.port - 1 >> k & 1)

control Merge(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    action cross_off() {
        S.awaited = S.awaited ^ M.receivers;
    }

    apply {
        if (M.kind == KIND_SUM && (!hdr.lanes0.isValid() || std.parser_error != error.NoError)) {
            DROP(TRUNCATED);
        } else if (M.receivers == 0 || M.receivers & ~S.awaited != 0) {
            DROP(REPEATED_REPLY);
        }
        if (S.awaited != S.asked) {
            Fold.apply(hdr);
        }
        cross_off();
        slot_awaited.write(S.slot, S.awaited);
        if (S.awaited != 0) {
            slot_floor.write(S.slot, M.floor);
            slot_mark.write(S.slot, M.flags);
            FOR_CELLS(KEEP_CELL, 0)
            FOR_CELLS(KEEP_CELL, 1)
            mark_to_drop(std);  // it lives on in the slot, so nothing is lost
        } else {
            M.receivers = S.asked;
            slot_port.read(S.port, S.slot);
            std.egress_spec = (port_t) S.port;
            PLANE(0); PLANE(1); PLANE(2); PLANE(3); PLANE(4); PLANE(5);
            hdr.bier.ttl = hdr.bier.ttl - 1;
        }
        hdr.scratch.setInvalid();
        exit;
    }
}

control Gather(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    // A ticket is its owner's id and the slot that the owner picked. Sums have the lower half.
    action locate() {
        S.request = (M.kind & KIND_PULL) ++ M.op ++ M.stamp ++ M.ticket;
        S.slot = M.ticket & SLOTS - 1 | (bit<32>) (~M.kind & KIND_PULL) * (SLOTS / 4);
        S.port = (bit<16>) std.ingress_port;
    }

    apply {
        if (M.isValid() && M.flags & FLAG_MERGE != 0 &&
            hdr.bier.length == LENGTH_256 && hdr.bier.sub_domain != SUB_DOMAIN_TE) {
            locate();
            slot_holder.read(S.holder, S.slot);
            slot_asked.read(S.asked, S.slot);
            slot_awaited.read(S.awaited, S.slot);
            if (M.kind != KIND_ACK && M.kind != KIND_SUM) {
                Open.apply(hdr, std);
            } else if (S.holder == S.request) {
                Merge.apply(hdr, meta, std);
            }
        }
    }
}

// Egress. Receivers echo the mark in their replies, and the sender slows down.
control Mark(inout headers_t hdr, inout standard_metadata_t std) {
    apply {
        if (M.isValid() && std.enq_qdepth > MARK_DEPTH && M.kind != KIND_ACK) {
            M.flags = M.flags | FLAG_MARK;
        }
    }
}

#undef S
#undef M
