/* The header rules of RFC 8296, and bitstrings shorter than 256 bits.
 *
 * Set s of 64 bits is a quarter of set s / 4 of 256 bits. Admit moves a short string to that place
 * and Narrow moves it back, so one BIFT serves all three lengths.
 */

#define OFFSET_128(si) (((si) & 1) << 7)
#define OFFSET_64(si)  (((si) & 3) << 6)

control Admit(inout headers_t hdr, inout standard_metadata_t std) {
    apply {
        if (hdr.bier.length != LENGTH_256 || hdr.bier.bsl != LENGTH_256 || hdr.bier.version != 0
            || hdr.bier.ttl == 0 || std.parser_error != error.NoError) {
            if (hdr.bier.version != 0) {
                DROP(BAD_VERSION);
            } else if (hdr.bier.length < LENGTH_64 || hdr.bier.length > LENGTH_256) {
                DROP(UNKNOWN_BIFT);
            } else if (hdr.bier.bsl != hdr.bier.length) {
                DROP(BSL_MISMATCH);
            } else if (hdr.bier.ttl == 0) {
                DROP(TTL_EXPIRED);
            } else if (hdr.ipv4.isValid() && std.parser_error != error.NoError) {
                DROP(BAD_TARGETS);
            } else if (hdr.bits128.isValid()) {
                hdr.bits.setValid();
                hdr.bits.value = (bits_t) hdr.bits128.value << OFFSET_128(hdr.bier.si);
            } else if (hdr.bits64.isValid()) {
                hdr.bits.setValid();
                hdr.bits.value = (bits_t) hdr.bits64.value << OFFSET_64(hdr.bier.si);
            } else if (!hdr.bits.isValid()) {
                DROP(TRUNCATED);
            }
            // A payload too short for the parser to peek at is no fault.
        }
    }
}

control Narrow(inout headers_t hdr) {
    apply {
        if (hdr.bier.length != LENGTH_256) {
            if (hdr.bits128.isValid()) {
                hdr.bits128.value = (bit<128>) (hdr.bits.value >> OFFSET_128(hdr.bier.si));
            } else if (hdr.bits64.isValid()) {
                hdr.bits64.value = (bit<64>) (hdr.bits.value >> OFFSET_64(hdr.bier.si));
            }
            hdr.bits.setInvalid();
        }
    }
}
