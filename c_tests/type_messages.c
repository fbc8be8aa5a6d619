/* Derived types in messages: partial elements, MPI_BOTTOM, and long strided transfers. */
#include "check.h"

#include <stddef.h>

struct item {
    int number;
    double value;
    char letter;
};

static MPI_Datatype item_type(void)
{
    MPI_Aint places[] = {offsetof(struct item, number), offsetof(struct item, value),
                         offsetof(struct item, letter)};
    MPI_Datatype fields[] = {MPI_INT, MPI_DOUBLE, MPI_CHAR}, type;
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, places, fields, &type);
    MPI_Type_commit(&type);
    return type;
}

static int next, previous;

/* Sends five variables from their addresses, and receives them as an item and two thirds. */
static void part_of_an_element(void)
{
    static int first;
    int second = rank + 1;
    double x = 0.5, y = 1.5;
    char letter = 'q';
    first = rank;
    void *variables[] = {&first, &x, &letter, &second, &y};
    MPI_Aint places[5];
    for (int i = 0; i < 5; i++)
        MPI_Get_address(variables[i], &places[i]);
    MPI_Datatype fields[] = {MPI_INT, MPI_DOUBLE, MPI_CHAR, MPI_INT, MPI_DOUBLE};
    MPI_Datatype scattered, item = item_type();
    MPI_Type_create_struct(5, (int[]){1, 1, 1, 1, 1}, places, fields, &scattered);
    MPI_Type_commit(&scattered);

    struct item items[2] = {{0}, {.letter = 'z'}};
    MPI_Status status;
    MPI_Sendrecv(MPI_BOTTOM, 1, scattered, next, 0, items, 2, item, previous, 0, MPI_COMM_WORLD,
                 &status);
    CHECK(items[0].number == previous && items[0].value == 0.5 && items[0].letter == 'q');
    CHECK(items[1].number == previous + 1 && items[1].value == 1.5 && items[1].letter == 'z');

    int count;
    MPI_Get_count(&status, item, &count);
    CHECK_EQ(count, MPI_UNDEFINED);
    MPI_Get_elements(&status, item, &count);
    CHECK_EQ(count, 5);
    MPI_Type_free(&scattered);
    MPI_Type_free(&item);
}

static void statuses_count_elements(void)
{
    MPI_Datatype triple;
    MPI_Type_contiguous(3, MPI_SHORT, &triple);
    MPI_Type_commit(&triple);
    MPI_Status status;
    MPI_Count large, many = 3000000000;
    int count;
    MPI_Status_set_elements(&status, MPI_SHORT, 6);
    MPI_Get_count(&status, triple, &count);
    CHECK_EQ(count, 2);
    MPI_Status_set_elements_x(&status, MPI_SHORT, many);
    MPI_Get_elements(&status, triple, &count);
    CHECK_EQ(count, MPI_UNDEFINED);
    MPI_Get_elements_x(&status, triple, &large);
    CHECK_EQ(large, many);
#if MPI_VERSION > 4
    MPI_Status_set_elements_c(&status, MPI_SHORT, many + 1);
    MPI_Get_elements_c(&status, triple, &large);
    CHECK_EQ(large, many + 1);
#endif
    if (on_shimpi()) {
        MPI_Datatype item = item_type();
        MPI_Status_set_elements(&status, item, 4);
        MPI_Get_count(&status, MPI_BYTE, &count);
        CHECK_EQ(count, 17);
        MPI_Get_elements(&status, MPI_INT, &count);
        CHECK_EQ(count, MPI_UNDEFINED);
        MPI_Type_free(&item);
    }
    MPI_Type_free(&triple);
}

static char byte_at(int sender, int i)
{
    return (char)(1 + (sender + i) % 101);
}

/* The two sides' blocks differ, and both types are freed while the transfer is pending. */
static void strided(int sent_block, int received_block)
{
    int bytes = 100000 / (sent_block * received_block) * sent_block * received_block;
    char *source = test_alloc(2 * bytes), *target = test_alloc(2 * bytes);
    for (int i = 0; i < bytes; i++)
        source[i + i / sent_block] = byte_at(rank, i);
    MPI_Datatype sent, received;
    MPI_Type_vector(bytes / sent_block, sent_block, sent_block + 1, MPI_CHAR, &sent);
    MPI_Type_vector(bytes / received_block, received_block, received_block + 1, MPI_CHAR,
                    &received);
    MPI_Type_commit(&sent);
    MPI_Type_commit(&received);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(target, 1, received, previous, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(source, 1, sent, next, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Type_free(&sent);
    MPI_Type_free(&received);
    MPI_Waitall(2, requests, statuses);
    for (int i = 0; i < bytes; i++) {
        CHECK(target[i + i / received_block] == byte_at(previous, i));
        target[i + i / received_block] = 0;
    }
    for (int i = 0; i < 2 * bytes; i++)
        CHECK(target[i] == 0);
    free(source);
    free(target);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    part_of_an_element();
    statuses_count_elements();
    strided(8, 3);
    strided(24, 16);
    strided(4, 1001);
    return test_end();
}
