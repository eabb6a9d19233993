#include "help.h"

#include <string.h>

enum { HELP_COLUMN = 26 };

static void print_option(FILE *to, const Flag *option)
{
    int width = fprintf(to, "  ");
    if (option->short_name)
        width += fprintf(to, "%s, ", option->short_name);
    width += fprintf(to, "%s %s", option->name, option->value_name ? option->value_name : "");
    fprintf(to, "%*s%s\n", HELP_COLUMN - width, "", option->help);
}

static void print_common_options(FILE *to)
{
    fputs("\nOptions of every command:\n", to);
    for (FlagId id = 0; id < OPTION_COUNT; id++) {
        if (!OPTIONS[id].commands)
            print_option(to, &OPTIONS[id]);
    }
}

static void print_program(FILE *to)
{
    fputs("Shoal keeps Delta Lake tables fast to query.\n\nUsage: shoal COMMAND [OPTIONS]\n\nCommands:\n", to);
    for (CommandId id = 0; id < COMMAND_COUNT; id++)
        fprintf(to, "  %-*s%s\n", HELP_COLUMN - 2, COMMANDS[id].name, COMMANDS[id].summary);
    print_common_options(to);
    fputs("\nExamples:\n"
          "  shoal optimize data/sales --cluster-by order_date,customer_id\n"
          "  shoal sql 'SELECT count(*) FROM delta.`data/sales`'\n"
          "  shoal optimize --help\n"
          "\nExit codes: " EXIT_CODES_TEXT "\n",
          to);
}

static void print_command(FILE *to, CommandId id)
{
    const Command *command = &COMMANDS[id];
    fprintf(to, "%s.\n\nUsage: shoal %s %s [OPTIONS]\n\n%s\n", command->summary, command->name, command->operands,
            command->details);
    if (!strcmp(command->operands, "TABLE"))
        fputs("TABLE is a path if a table is there, or else a name in the warehouse.\n", to);

    const char *heading = "\nOptions:\n";
    for (FlagId option = 0; option < OPTION_COUNT; option++) {
        if (OPTIONS[option].commands >> id & 1) {
            fputs(heading, to);
            heading = "";
            print_option(to, &OPTIONS[option]);
        }
    }
    print_common_options(to);
    fprintf(to, "\nExamples:\n%s", command->examples);
}

void help_print(FILE *to, CommandId command)
{
    if (command == COMMAND_NONE)
        print_program(to);
    else
        print_command(to, command);
}
