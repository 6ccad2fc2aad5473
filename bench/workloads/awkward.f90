! The shapes of awkward.c that need only probes: awkward names|frames|rounds SIZE
program awkward
    use weft
    implicit none
    integer(8) :: size, i, descent
    character(len=32) :: shape, text

    call get_command_argument(1, shape)
    call get_command_argument(2, text)
    read(text, *) size
    select case (shape)
    case ('names')
        do i = 1, size
            write(text, '(a, i0)') 'request ', i
            call weft_begin(text)
            call weft_end()
        end do
    case ('frames')
        do descent = 1, 20
            do i = 1, size
                call weft_begin(merge('is_odd ', 'is_even', mod(i, 2_8) == 1))
            end do
            do i = 1, size
                call weft_end()
            end do
        end do
    case ('rounds')
        do i = 1, size
            call every_probe(i)
        end do
    case default
        error stop 'usage: awkward names|frames|rounds SIZE'
    end select

contains

    subroutine every_probe(round)
        integer(8), intent(in) :: round
        integer, save :: flag

        call weft_job_begin('job', 1000000000_8)
        call weft_begin('first')
        call weft_next('second')
        call weft_note('round', round)
        call weft_counter('level', round)
        call weft_send('items', round, 8_8)
        call weft_recv('items', round, 8_8)
        call weft_wait_begin(flag)
        call weft_wake(flag)
        call weft_wait_end(flag)
        call weft_write(flag)
        call weft_read(flag)
        call weft_end()
        call weft_job_end()
        call weft_phase('round', WEFT_WORK, 1, 1)
        call weft_param('rounds', round)
        call weft_thread_name('prober')
        call weft_object_name(flag, 'flag')
    end subroutine
end program
