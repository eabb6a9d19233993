#include "store/remote/aws_profile.h"
#include "support/fixture.h"

static void test_a_region_has_the_hosts_of_its_partition(void **state)
{
    (void)state;
    assert_string_equal(aws_domain("eu-west-1"), "amazonaws.com");
    assert_string_equal(aws_domain("us-gov-west-1"), "amazonaws.com");
    assert_string_equal(aws_domain("cn-northwest-1"), "amazonaws.com.cn");
}

static void test_a_containers_token_goes_in_the_clear_only_to_its_agent(void **state)
{
    (void)state;
    static const char *const ALLOWED[] = {"https://agent.example/v1", "http://127.0.0.9:80/v1", "http://localhost",
                                          "http://169.254.170.23/v1/credentials", "http://[fd00:ec2::23]:80/v1"};
    static const char *const REFUSED[] = {"http://agent.example/127.0.0.1",
                                          "http://127.0.0.1.example",
                                          "http://localhost.example",
                                          "http://169.254.170.230",
                                          "http://[",
                                          ""};
    for (size_t i = 0; i < COUNT_OF(ALLOWED); i++)
        assert_true(aws_is_container_url(ALLOWED[i]));
    for (size_t i = 0; i < COUNT_OF(REFUSED); i++)
        assert_false(aws_is_container_url(REFUSED[i]));
}

static void test_times_are_read_as_delta_rs_writes_them(void **state)
{
    (void)state;
    assert_int_equal(option_ms("30", 0), 30000);
    assert_int_equal(option_ms("1.5s", 0), 1500);
    assert_int_equal(option_ms("500 millis", 0), 500);
    assert_int_equal(option_ms("2 minutes", 0), 120000);
    assert_int_equal(option_ms("1h 30m5ms", 0), 5400005);
    assert_int_equal(option_ms("99999999999999999999999 days", 0), INT32_MAX);
    assert_int_equal(option_ms("-1s", 0), 0);
    assert_int_equal(option_ms("5 weeks", 0), 0);
    assert_int_equal(option_ms("s", 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_region_has_the_hosts_of_its_partition),
        cmocka_unit_test(test_a_containers_token_goes_in_the_clear_only_to_its_agent),
        cmocka_unit_test(test_times_are_read_as_delta_rs_writes_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
