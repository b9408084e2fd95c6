/* The header rules of RFC 8296, and bitstrings shorter than 256 bits.
 *
 * Set s of 64 bits is a quarter of set s / 4 of 256 bits. Admit moves a short string to that place
 * and Narrow moves it back, so one BIFT serves all three lengths.
 */

#define OFFSET_128 ((hdr.bier.si & 1) << 7)
#define OFFSET_64  ((hdr.bier.si & 3) << 6)

control Admit(inout headers_t hdr, inout standard_metadata_t std) {
#define WIDEN(short, offset) \
    hdr.bier = {short.length, short.sub_domain, short.si, short.tc_s, short.ttl, \
                short.nibble_version_bsl, short.entropy, short.oam_rsv_dscp_proto, \
                short.bfir_id, (bits_t) short.bits}; \
    hdr.bier.bits = hdr.bier.bits << offset

    apply {
        if (!hdr.bier.isValid()) {
            if (hdr.bier128.isValid()) {
                WIDEN(hdr.bier128, OFFSET_128);
            } else if (hdr.bier64.isValid()) {
                WIDEN(hdr.bier64, OFFSET_64);
            } else if (std.parser_error != error.NoError) {
                DROP(TRUNCATED);
            } else {
                DROP(UNKNOWN_BIFT);
            }
        }
        if (VERSION(hdr.bier) != 0) {
            DROP(BAD_VERSION);
        } else if (BSL(hdr.bier) != hdr.bier.length) {
            DROP(BSL_MISMATCH);
        } else if (hdr.bier.ttl == 0) {
            DROP(TTL_EXPIRED);
        }
    }
}

control Narrow(inout headers_t hdr) {
#define NARROW(short, width, offset) \
    short.ttl = hdr.bier.ttl; \
    short.bits = (bit<width>) (hdr.bier.bits >> offset); \
    hdr.bier.setInvalid()

    apply {
        if (hdr.bier128.isValid()) {
            NARROW(hdr.bier128, 128, OFFSET_128);
        } else if (hdr.bier64.isValid()) {
            NARROW(hdr.bier64, 64, OFFSET_64);
        }
    }
}
