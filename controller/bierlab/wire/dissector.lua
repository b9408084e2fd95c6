-- `layout`, above, comes from bierlab's Scapy layers.

-- Wireshark has its own "bier", for BIER under MPLS, from 4.4 on.
local bier = Proto("bierlab", "BIER (RFC 8296)")
local labelled = Proto("bierlab_mpls", "Labels above BIER")
local tunnel = Proto("bierlab_tunnel", "BIER backup tunnel")
local multiwrite = Proto("multiwrite", "MultiWrite")

local declared = {[bier] = {}, [labelled] = {}, [tunnel] = {}, [multiwrite] = {}}

local function declare(proto, field)
    table.insert(declared[proto], field)
    return field
end

-- Makes a field for each of a header's, and returns the header's length in bytes.
local function declare_header(proto, prefix, header)
    local offset = 0
    for _, part in ipairs(header) do
        local abbreviation = prefix .. "." .. part.name
        part.offset, offset = offset, offset + part.bits
        if part.bits > 32 then
            part.field = declare(proto, ProtoField.bytes(abbreviation, part.name))
        else
            local radix = (part.flags or part.name == "bift_id") and base.HEX or base.DEC
            part.field = declare(proto, ProtoField.uint32(abbreviation, part.name, radix, part.names))
        end
        for i, flag in ipairs(part.flags or {}) do
            part.flags[i] = declare(proto, ProtoField.bool(abbreviation .. "." .. flag, flag))
        end
    end
    return math.floor(offset / 8)
end

local bier_bytes = declare_header(bier, "bierlab", layout.bier)
local tunnel_bytes = declare_header(tunnel, "bierlab_tunnel", layout.tunnel)
local multiwrite_bytes = declare_header(multiwrite, "multiwrite", layout.multiwrite)
local target_bytes = declare_header(multiwrite, "multiwrite.target", layout.target)
local sub_domain_field = declare(bier, ProtoField.uint8("bierlab.sub_domain", "sub-domain"))
local si_field = declare(bier, ProtoField.uint8("bierlab.si", "SI"))
local bitstring_field = declare(bier, ProtoField.bytes("bierlab.bitstring", "bitstring"))
local bfr_id_field = declare(bier, ProtoField.uint32("bierlab.bfr_id", "BFR-id"))
local position_field = declare(bier, ProtoField.uint32("bierlab.bit_position", "bit position"))
local label_field = declare(labelled, ProtoField.uint32("bierlab_mpls.label", "label"))
local data_field = declare(multiwrite, ProtoField.bytes("multiwrite.data", "data"))
for proto, fields in pairs(declared) do
    proto.fields = fields
end

local function bit_of(value, place)
    return math.floor(value / 2 ^ place) % 2 == 1
end

-- Shows a header's fields, and returns the numbers among them by name.
local function show(header, bytes, tree)
    local values = {}
    for _, part in ipairs(header) do
        local first, skip = math.floor(part.offset / 8), part.offset % 8
        local range = bytes:range(first, math.ceil((skip + part.bits) / 8))
        if part.bits > 32 then
            tree:add(part.field, range)
        else
            local value = range:bitfield(skip, part.bits)
            local item = tree:add(part.field, range, value)
            for i, flag in ipairs(part.flags or {}) do
                item:add(flag, range, bit_of(value, i - 1))
            end
            values[part.name] = value
            values[part.name .. "_name"] = part.names and part.names[value] or value
        end
    end
    return values
end

local function too_short(tvb, bytes, tree)
    if tvb:len() < bytes then
        tree:add_expert_info(PI_MALFORMED, PI_ERROR, "The frame ends inside this header")
        return true
    end
end

-- RFC 8279 section 3: position 1 is the least significant bit.
local function ids_of_bitstring(range, si)
    local ids, length = {}, range:len()
    for byte = 0, length - 1 do
        local value = range:range(length - 1 - byte, 1):uint()
        for place = 0, value > 0 and 7 or -1 do
            if bit_of(value, place) then
                table.insert(ids, (si * length + byte) * 8 + place + 1)
            end
        end
    end
    return ids
end

local function ids_of_list(range)
    local ids = {}
    for offset = range:len() - 2, 0, -2 do
        local id = range:range(offset, 2):uint()
        if id > 0 then
            table.insert(ids, id)
        end
    end
    return ids
end

local function dissect_bier(tvb, pinfo, root, under_mpls)
    pinfo.cols.protocol = "BIER"
    local tree = root:add(bier, tvb())
    if too_short(tvb, bier_bytes, tree) then return end
    local values = show(layout.bier, tvb(), tree)

    -- Only the router that assigned a BIFT-id knows its SI, unless it has our layout.
    local code, si = values.bsl, 0
    local ours = not under_mpls and math.floor(values.bift_id / 65536) == code
    if ours then
        si = values.bift_id % 256
        tree:add(sub_domain_field, tvb(0, 2), math.floor(values.bift_id / 256) % 256)
        tree:add(si_field, tvb(1, 2), si)
    end

    -- RFC 8296 section 2.1.2 has the BSL field for readers of captures. Switches must not use it.
    local bits = layout.lengths[code]
    if not bits then
        tree:add_expert_info(PI_MALFORMED, PI_ERROR, "The BSL field names no known length")
        return
    end
    local length = bier_bytes + math.floor(bits / 8)
    if too_short(tvb, length, tree) then return end
    tree:set_len(length)
    local range = tvb(bier_bytes, length - bier_bytes)
    local ids = code == layout.list_code and ids_of_list(range) or ids_of_bitstring(range, si)
    local item = tree:add(bitstring_field, range)
    for _, id in ipairs(ids) do
        item:add(ours and bfr_id_field or position_field, range, id)
    end

    pinfo.cols.info = ""
    if tvb:len() > length then
        Dissector.get(layout.inner[values.proto] or "data"):call(tvb(length):tvb(), pinfo, root)
    end
    local summary = ours and "BIER %d > {%s} " or "BIER %d > bits {%s} "
    pinfo.cols.info:prepend(summary:format(values.bfir_id, table.concat(ids, ",")))
end

function bier.dissector(tvb, pinfo, root)
    dissect_bier(tvb, pinfo, root, false)
end

-- The last label of a stack is the first word of a BIER header. Other stacks are Wireshark's.
function labelled.dissector(tvb, pinfo, root)
    local last = 0
    while last + 4 < tvb:len() and tvb(last + 2, 1):bitfield(7, 1) == 0 do
        last = last + 4
    end
    if last + 4 >= tvb:len() or tvb(last + 4, 1):bitfield(0, 4) ~= layout.mpls_nibble then
        return Dissector.get("mpls"):call(tvb, pinfo, root)
    end
    local tree = last > 0 and root:add(labelled, tvb(0, last))
    for offset = 0, last - 4, 4 do
        tree:add(label_field, tvb(offset, 3), tvb(offset, 3):bitfield(0, 20))
    end
    dissect_bier(tvb(last):tvb(), pinfo, root, true)
end

function tunnel.dissector(tvb, pinfo, root)
    local tree = root:add(tunnel, tvb())
    if too_short(tvb, tunnel_bytes + 1, tree) then return end
    tree:set_len(tunnel_bytes)
    show(layout.tunnel, tvb(), tree)
    bier.dissector:call(tvb(tunnel_bytes):tvb(), pinfo, root)
    pinfo.cols.info:prepend("Tunnelled ")
end

function multiwrite.dissector(tvb, pinfo, root)
    pinfo.cols.protocol = "MultiWrite"
    local tree = root:add(multiwrite, tvb())
    if too_short(tvb, multiwrite_bytes, tree) then return end
    local values = show(layout.multiwrite, tvb(), tree)
    local length = multiwrite_bytes + values.count * target_bytes
    if too_short(tvb, length, tree) then return end
    for offset = multiwrite_bytes, length - 1, target_bytes do
        local range = tvb(offset, target_bytes)
        show(layout.target, range, tree:add(range, "Target"))
    end
    if tvb:len() > length then
        tree:add(data_field, tvb(length))
    end
    pinfo.cols.info = ("%s op=%d seq=%d len=%d"):format(
        values.kind_name, values.op, values.seq, tvb:len() - length)
end

DissectorTable.get("ethertype"):add(layout.ethertype, bier)
DissectorTable.get("ethertype"):add(layout.tunnel_ethertype, tunnel)
for _, ethertype in ipairs(layout.mpls_ethertypes) do
    DissectorTable.get("ethertype"):add(ethertype, labelled)
end
DissectorTable.get("udp.port"):add(layout.udp_port, multiwrite)
