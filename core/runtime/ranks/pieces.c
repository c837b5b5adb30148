/* Moves the data of a meeting whose members have agreed.
 *
 * An allreduce goes in rounds. In each, every member gets the others' shares of one piece, reduces
 * it in the group's order while it is in the cache, and sends the result to all. The root of a
 * broadcast deals its pieces out, and the others pass theirs on. So in neither does a rank send
 * more than about twice the data, however many there are. */
#include "combine.h"
#include "meeting.h"

#define REDUCED_PIECE ((size_t)256 << 10)

static size_t length_at(const meeting *one, size_t offset)
{
    return offset < one->terms.bytes ? MIN(one->piece, one->terms.bytes - offset) : 0;
}

static size_t offset_in_round(const meeting *one, size_t round, uint32_t place)
{
    return (round * one->on->member_count + place) * one->piece;
}

static unsigned char *staged_share(const meeting *one, size_t round, uint32_t place)
{
    const channel *on = one->on;
    size_t index = round % ROUNDS_STAGED * (on->member_count - 1) + place - (place > on->own_place);
    return one->shares + index * one->piece;
}

static size_t share_of(size_t bytes, size_t sharers)
{
    return round_up((bytes - 1) / sharers + 1, CACHE_LINE);
}

bool pieces_plan(const ranks *self, meeting *one)
{
    size_t bytes = one->terms.bytes;
    size_t members = one->on->member_count;
    one->piece = LARGEST_PIECE;
    if (one->terms.kind == HD_ALLREDUCE &&
        !(one->inputs = (const unsigned char **)calloc(members, sizeof *one->inputs)))
        return false;
    if (meeting_offers_data(self, one))
        return true;
    if (one->terms.kind == HD_ALLGATHER)
        one->bytes_due = bytes * (members - 1);
    else if (one->terms.kind == HD_RECEIVE || (one->terms.kind == HD_BROADCAST && !one->source))
        one->bytes_due = bytes;
    if (one->terms.kind == HD_BROADCAST)
        one->piece = MIN(LARGEST_PIECE, share_of(bytes, members - 1));
    if (one->terms.kind != HD_ALLREDUCE)
        return true;
    one->bytes_due = bytes;
    one->piece = MIN(REDUCED_PIECE, share_of(bytes, members));
    one->rounds = (bytes - 1) / (members * one->piece) + 1;
    one->shares =
        allocate_aligned(CACHE_LINE, MIN(one->rounds, ROUNDS_STAGED) * (members - 1) * one->piece);
    return one->shares != NULL;
}

static void send_piece(ranks *self, meeting *one, message_sort sort, uint32_t place, size_t offset,
                       unsigned char *whole)
{
    const channel *on = one->on;
    header head = {.sort = sort,
                   .role = on->role,
                   .id = on->id,
                   .number = one->number,
                   .length = length_at(one, offset),
                   .offset = offset,
                   .place = on->own_place};
    if (!head.length)
        return;
    one->sends_due++; /* even for one that is never sent, so that the meeting fails */
    message *piece = message_new(self, on->members[place], &head);
    if (!piece)
        return;
    piece->payload = whole + offset;
    piece->of = one;
    link_send(self, piece);
}

/* Each starts with its neighbour, so that they do not all go to one rank at once. */
static void send_to_others(ranks *self, meeting *one, size_t offset, unsigned char *whole)
{
    const channel *on = one->on;
    for (uint32_t step = 1; step < on->member_count; step++) {
        uint32_t place = (on->own_place + step) % on->member_count;
        if (one->terms.kind != HD_BROADCAST || on->members[place] != one->terms.root)
            send_piece(self, one, MESSAGE_PIECE, place, offset, whole);
    }
}

static void send_shares(ranks *self, meeting *one, size_t round)
{
    const channel *on = one->on;
    for (uint32_t step = 1; step < on->member_count; step++) {
        uint32_t place = (on->own_place + step) % on->member_count;
        send_piece(self, one, MESSAGE_SHARE, place, offset_in_round(one, round, place),
                   one->source);
    }
}

static void reduce_whole_rounds(ranks *self, meeting *one)
{
    const channel *on = one->on;
    while (one->shares_arrived[one->rounds_reduced % ROUNDS_STAGED] == on->member_count - 1) {
        size_t round = one->rounds_reduced++;
        size_t offset = offset_in_round(one, round, on->own_place);
        one->shares_arrived[round % ROUNDS_STAGED] = 0;
        const unsigned char **inputs = one->inputs;
        for (uint32_t i = 0; i < on->member_count; i++)
            inputs[i] = i == on->own_place ? one->source + offset : staged_share(one, round, i);
        combine(one->terms.type, one->terms.function, inputs, on->member_count,
                one->target + offset, length_at(one, offset));
        one->bytes_due -= length_at(one, offset);
        send_to_others(self, one, offset, one->target);
        send_shares(self, one, round + ROUNDS_AHEAD);
    }
}

static void end_if_done(ranks *self, meeting *one)
{
    if (one->is_agreed && !one->bytes_due && !one->sends_due)
        meeting_end(self, one);
}

static size_t start_of_place(const meeting *one, uint32_t place)
{
    return one->terms.kind == HD_ALLGATHER ? place * one->terms.bytes : 0;
}

static void take_offered_data(meeting *one)
{
    const channel *on = one->on;
    size_t bytes = one->terms.bytes;
    const unsigned char **inputs = one->inputs;
    for (const message *offered = one->offers; offered; offered = offered->earlier_offer) {
        if (offered->head.length != bytes || offered->head.place >= on->member_count)
            continue;
        if (one->terms.kind == HD_ALLREDUCE)
            inputs[offered->head.place] = offered->payload;
        else
            memcpy(one->target + start_of_place(one, offered->head.place), offered->payload, bytes);
    }
    if (one->terms.kind == HD_ALLREDUCE) {
        inputs[on->own_place] = one->source;
        combine(one->terms.type, one->terms.function, inputs, on->member_count, one->target, bytes);
    }
}

static void send_first_pieces(ranks *self, meeting *one)
{
    const channel *on = one->on;
    for (size_t round = 0; one->terms.kind == HD_ALLREDUCE && round < ROUNDS_AHEAD; round++)
        send_shares(self, one, round);
    for (size_t i = 0; one->terms.kind != HD_ALLREDUCE && length_at(one, i * one->piece); i++) {
        uint32_t step = 1 + (uint32_t)(i % channel_partner_count(on));
        if (one->terms.kind == HD_ALLGATHER)
            send_to_others(self, one, i * one->piece, one->source);
        else
            send_piece(self, one, MESSAGE_PIECE, (on->own_place + step) % on->member_count,
                       i * one->piece, one->source);
    }
}

void pieces_begin(ranks *self, meeting *one)
{
    one->is_agreed = true;
    /* Many receives may wait at once, so each takes its memory only now. */
    if (one->terms.kind == HD_RECEIVE && one->terms.bytes)
        part_find_target(one);
    if (!meeting_offers_data(self, one)) {
        if (one->source)
            send_first_pieces(self, one);
    } else if (one->target && one->terms.bytes) {
        take_offered_data(one);
    }
    end_if_done(self, one);
}

/* Data may come before a third rank's offer does, but only from one that has seen them all. */
bool pieces_find_room(ranks *self, message *arriving)
{
    const header *head = &arriving->head;
    meeting *one = arriving->of = meeting_of(self, arriving);
    if (!one || !one->task || !head->length || head->length > one->bytes_due ||
        head->length != length_at(one, head->offset) || head->place >= one->on->member_count ||
        (head->sort == MESSAGE_SHARE && !one->shares))
        return false;
    if (head->sort == MESSAGE_SHARE)
        arriving->payload =
            staged_share(one, head->offset / one->piece / one->on->member_count, head->place);
    else if (one->target)
        arriving->payload = one->target + start_of_place(one, head->place) + head->offset;
    return true;
}

void pieces_note_arrived(ranks *self, const message *arrived)
{
    meeting *one = arrived->of;
    const header *head = &arrived->head;
    if (head->sort == MESSAGE_SHARE) {
        one->shares_arrived[head->offset / one->piece / one->on->member_count % ROUNDS_STAGED]++;
        reduce_whole_rounds(self, one);
    } else {
        one->bytes_due -= head->length;
        if (one->terms.kind == HD_BROADCAST && arrived->peer == one->terms.root)
            send_to_others(self, one, head->offset, one->target);
    }
    end_if_done(self, one);
}

void pieces_note_sent(ranks *self, meeting *one)
{
    one->sends_due--;
    end_if_done(self, one);
}
